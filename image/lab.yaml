# The base system of a lab host: as little as a VM may have, and no Python.
suite: bookworm
packages: [systemd, systemd-sysv, dbus, openssh-server, sudo, iproute2]
# These reach for the network or the disk by themselves, which would blur what tests measure.
maskedUnits: [apt-daily.timer, apt-daily-upgrade.timer, dpkg-db-backup.timer, e2scrub_all.timer, fstrim.timer]
