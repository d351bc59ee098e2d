package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"airlift.example/airlift/internal/inventory/sshconfig"
)

var plainUser = regexp.MustCompile(`^[\pL\pN_.@\\$+-]*$`)

// setting returns the first of the variables that is set. Where a setting has two spellings, Ansible prefers the one
// with _ssh_.
func (v Variables) setting(names ...string) (string, error) {
	for _, name := range names {
		value, found := v[name]
		if !found || value.Form == Null {
			continue
		}
		if value.Form != Scalar {
			return "", fmt.Errorf("%s is %s; give it a plain value", name, value.obstacle())
		}
		return value.Text, nil
	}
	return "", nil
}

// route returns the way that Ansible would take to a host.
func route(host *Host, variables Variables, config sshconfig.Config) ([]sshconfig.Hop, error) {
	connection, err := variables.setting("ansible_connection")
	if err != nil {
		return nil, err
	}
	overSSH := []string{"", "ssh", "smart", "paramiko", "paramiko_ssh", "ansible.builtin.ssh"}
	if !slices.Contains(overSSH, connection) {
		return nil, fmt.Errorf("ansible_connection is %.40s, and Airlift connects only by SSH", connection)
	}
	var settings sshconfig.Settings
	// This is the order of the command line that Ansible builds, on which the first value of a setting counts.
	if err := addOptions(&settings, variables, "ansible_ssh_args"); err != nil {
		return nil, err
	}
	var keyFile string
	for _, field := range []struct {
		into  *string
		names []string
	}{
		{&settings.Host, []string{"ansible_ssh_host", "ansible_host"}},
		{&settings.Port, []string{"ansible_ssh_port", "ansible_port"}},
		{&settings.User, []string{"ansible_ssh_user", "ansible_user"}},
		{&keyFile, []string{"ansible_ssh_private_key_file", "ansible_private_key_file"}},
	} {
		value, err := variables.setting(field.names...)
		if err != nil {
			return nil, err
		}
		if *field.into == "" {
			*field.into = value
		}
	}
	if settings.Host == "" {
		settings.Host = host.Name
	}
	if keyFile != "" {
		settings.IdentityFiles = append(settings.IdentityFiles, keyFile)
	}
	for _, name := range []string{"ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		if err := addOptions(&settings, variables, name); err != nil {
			return nil, err
		}
	}
	hops, err := config.Route(settings)
	if err != nil {
		return nil, err
	}
	// A comment after a value under [GROUP:vars] becomes a part of it, as do the quotes of a word processor.
	if slices.ContainsFunc(hops, func(hop sshconfig.Hop) bool { return !plainUser.MatchString(hop.User) }) {
		return nil, errors.New("its SSH user has a space or a sign that a user's name cannot have")
	}
	return hops, nil
}

func addOptions(settings *sshconfig.Settings, variables Variables, name string) error {
	options, err := variables.setting(name)
	if err != nil {
		return err
	}
	if err := settings.AddOptions(options); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// loginWarnings tells what Ansible uses to log in, or to become root, and Airlift does not.
func loginWarnings(variables Variables) []string {
	var warnings []string
	warn := func(remedy string, names ...string) {
		for _, name := range names {
			if value, found := variables[name]; found && value.Form != Null {
				warnings = append(warnings, name+" is not carried over; "+remedy)
			}
		}
	}
	warn("Airlift logs in with a key, which the host must accept",
		"ansible_password", "ansible_ssh_pass", "ansible_ssh_password")
	warn("Airlift needs root, or sudo without a password",
		"ansible_become_pass", "ansible_become_password", "ansible_sudo_pass", "ansible_su_pass")
	warn("store the key with `airlift ssh-key add`", "ansible_private_key", "ansible_ssh_private_key")
	if variables["ansible_become_method"].Text != "sudo" {
		warn("Airlift needs root, or sudo without a password", "ansible_become_method")
	}
	return warnings
}
