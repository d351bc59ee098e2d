# The Vagrant lab: see docs/vagrant.md.
AIRLIFT_PROVIDER ?= libvirt
AIRLIFT_DRIVER ?= kvm
AIRLIFT_BOX ?= airlift/bare
AIRLIFT_SANDBOX ?= $(if $(filter libvirt,$(AIRLIFT_PROVIDER)),yes,no)

LOCAL_BOX := $(filter airlift/bare,$(AIRLIFT_BOX))
SANDBOXED := $(filter yes,$(AIRLIFT_SANDBOX))
BOX_PACKAGES := debian-archive-keyring e2fsprogs fdisk mmdebstrap openssh-client qemu-utils ruby
VAGRANT_PACKAGES := iproute2 openssh-client socat
# Not libvirt-daemon-system, which would start a libvirtd in the machine's own network.
LIBVIRT_PACKAGES := dnsmasq-base iptables libvirt-clients libvirt-daemon procps qemu-system-x86 qemu-utils vagrant-libvirt

VAGRANT_ENV := $(if $(SANDBOXED),$(SUDO)) env VAGRANT_CHECKPOINT_DISABLE=1 VAGRANT_DEFAULT_PROVIDER=$(AIRLIFT_PROVIDER) \
	AIRLIFT_DRIVER=$(AIRLIFT_DRIVER) AIRLIFT_BOX=$(AIRLIFT_BOX)
IN_VAGRANT_LAB := $(VAGRANT_ENV) $(if $(SANDBOXED),image/vagrant/sandbox.sh exec)

.PHONY: vagrant vagrant-box vagrant-check vagrant-packages vagrant-shell vagrant-stop

vagrant: vagrant-packages bundle $(if $(LOCAL_BOX),vagrant-box)
ifneq ($(SANDBOXED),)
# Nothing can be downloaded from inside the sandbox.
ifeq ($(LOCAL_BOX)$(wildcard $(AIRLIFT_BOX)),)
	@$(VAGRANT_ENV) vagrant box list | grep -q '^$(AIRLIFT_BOX)  *(libvirt,' || \
		$(VAGRANT_ENV) vagrant box add --provider libvirt $(AIRLIFT_BOX)
endif
	@$(SUDO) image/vagrant/sandbox.sh start
endif
	@$(IN_VAGRANT_LAB) image/vagrant/run.sh boot provision check
	@echo "The VMs are running. Look around with 'make vagrant-shell', and remove them with 'make vagrant-stop'."

vagrant-check:
	@$(IN_VAGRANT_LAB) image/vagrant/run.sh check

vagrant-shell:
	@$(IN_VAGRANT_LAB) env PS1='airlift-vagrant\$$ ' bash --norc

# The sandbox goes even if it has died, as it does at a reboot. The box goes so that the next lab gets a rebuilt one.
vagrant-stop:
	@$(IN_VAGRANT_LAB) vagrant destroy --force $(if $(SANDBOXED),|| true)
ifneq ($(SANDBOXED),)
	@$(SUDO) image/vagrant/sandbox.sh stop
endif
	@! $(VAGRANT_ENV) vagrant box list | grep -q '^airlift/bare ' || $(VAGRANT_ENV) vagrant box remove --force airlift/bare

vagrant-box: dist/airlift.box

dist/airlift.box: image/lab.yaml image/vagrant/box.sh | vagrant-packages
	@.ci/need-packages $(BOX_PACKAGES)
	@mkdir -p dist
	$(SUDO) image/vagrant/box.sh $@

vagrant-packages:
ifneq ($(AIRLIFT_PROVIDER),libvirt)
	@test -z "$(LOCAL_BOX)" || { echo "The local box is for libvirt; name a Debian 12 box in AIRLIFT_BOX."; exit 1; }
endif
	@command -v vagrant >/dev/null || .ci/need-packages vagrant
	@.ci/need-packages $(VAGRANT_PACKAGES) $(if $(filter libvirt,$(AIRLIFT_PROVIDER)),$(LIBVIRT_PACKAGES))
