package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

const maxJumps = 8

// Hop is one sshd on the way to a host.
type Hop struct {
	// Address is a name or an address.
	Address string
	Port    int
	// User is empty if nothing sets it, and ssh would take the local user's name.
	User          string
	IdentityFiles []string
}

// WithPort is HOST:PORT.
func (h Hop) WithPort() string {
	if strings.Contains(h.Address, ":") {
		return fmt.Sprintf("[%s]:%d", h.Address, h.Port)
	}
	return fmt.Sprintf("%s:%d", h.Address, h.Port)
}

// Route returns the jump hosts of a connection and then its host. The given settings win, as a command line does.
func (c Config) Route(s Settings) ([]Hop, error) { return c.route(s, 0) }

func (c Config) route(s Settings, jumps int) ([]Hop, error) {
	if jumps > maxJumps {
		return nil, fmt.Errorf("it has more than %d jump hosts; one may be set to jump through itself", maxJumps)
	}
	if s.configFile != "" && s.configFile != "none" && filepath.Base(s.configFile) != filepath.Base(c.path) {
		return nil, fmt.Errorf("ssh is told to read %s; give that file with --ssh-config", s.configFile)
	}
	if err := s.apply(c.lines, scope{}); err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(cmp.Or(s.Port, "22"), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("its port is not a number from 1 to 65535")
	}
	hop := Hop{Address: s.address(), Port: int(port), User: s.User}
	for _, file := range s.IdentityFiles {
		hop.IdentityFiles = append(hop.IdentityFiles, s.expand(file))
	}
	if s.proxy == nil || strings.EqualFold(s.proxy.arguments[0], "none") {
		return []Hop{hop}, nil
	}
	jump, err := s.lastJump()
	if err != nil {
		return nil, err
	}
	before, err := c.route(jump, jumps+1)
	return append(before, hop), err
}

func (s Settings) lastJump() (Settings, error) {
	if s.proxy.keyword == "proxycommand" {
		return s.jumpOfCommand(s.proxy.arguments)
	}
	var jump Settings
	list := s.expand(s.proxy.arguments[0])
	// ssh reaches the last of a list through the others, whatever that host's own settings say.
	if comma := strings.LastIndex(list, ","); comma >= 0 {
		jump.proxy = &directive{keyword: "proxyjump", arguments: []string{list[:comma]}}
		list = list[comma+1:]
	}
	jump.setDestination(list)
	return jump, nil
}
