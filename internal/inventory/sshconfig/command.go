package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"airlift.example/airlift/internal/inventory/words"
)

// optionsWithValue are the letters of ssh's options that take one.
const optionsWithValue = "BbcDEeFIiJLlmOoPpQRSWw"

var hostAndPort = regexp.MustCompile(`^(\[.*\]|[^:]*):([^:]*)$`)

var errProxyCommand = errors.New("its ProxyCommand is not `ssh -W %h:%p JUMPHOST`, and Airlift runs no other")

// AddOptions applies options of ssh's command line, such as "-J bastion -o User=ops".
func (s *Settings) AddOptions(text string) error {
	arguments, err := words.Split(text, words.AtWordStart)
	if err != nil {
		return err
	}
	rest, _, err := s.parseOptions(arguments)
	if err == nil && len(rest) > 0 {
		return errors.New("it holds a word that is no option of ssh")
	}
	return err
}

// parseOptions stops at the first word that is no option. It also returns the value of -W.
func (s *Settings) parseOptions(arguments []string) (rest []string, forward string, err error) {
	for len(arguments) > 0 && strings.HasPrefix(arguments[0], "-") {
		letters := arguments[0][1:]
		arguments = arguments[1:]
		place := strings.IndexAny(letters, optionsWithValue)
		if place < 0 {
			continue
		}
		letter := letters[place]
		value := letters[place+1:]
		if value == "" {
			if len(arguments) == 0 {
				return nil, "", fmt.Errorf("the option -%c has no value", letter)
			}
			value = arguments[0]
			arguments = arguments[1:]
		}
		if letter == 'W' {
			forward = value
		}
		if err := s.setOption(letter, value); err != nil {
			return nil, "", err
		}
	}
	return arguments, forward, nil
}

func (s *Settings) setOption(letter byte, value string) error {
	keywords := map[byte]string{'i': "identityfile", 'J': "proxyjump", 'l': "user", 'p': "port"}
	switch {
	case keywords[letter] != "":
		s.set(directive{keyword: keywords[letter], arguments: []string{value}})
	case letter == 'F':
		s.configFile = value
	case letter == 'o':
		d, err := parseDirective(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("the option -o: %w", err)
		}
		if isSetting(d.keyword) {
			s.set(d)
		}
	}
	return nil
}

// jumpOfCommand returns the jump host of a ProxyCommand of s.
func (s Settings) jumpOfCommand(arguments []string) (Settings, error) {
	if arguments[0] == "exec" {
		arguments = arguments[1:]
	}
	if len(arguments) == 0 || strings.TrimSuffix(filepath.Base(arguments[0]), ".exe") != "ssh" {
		return Settings{}, errProxyCommand
	}
	expanded := make([]string, len(arguments)-1)
	for i, argument := range arguments[1:] {
		expanded[i] = s.expand(argument)
	}
	var jump Settings
	rest, before, err := jump.parseOptions(expanded)
	if err != nil || len(rest) == 0 {
		return Settings{}, errProxyCommand
	}
	jump.setDestination(rest[0])
	command, after, err := jump.parseOptions(rest[1:])
	if err != nil {
		return Settings{}, errProxyCommand
	}
	forward := cmp.Or(before, after)
	forwards := len(command) == 0 && (forward == s.expand("%h:%p") || forward == s.expand("[%h]:%p"))
	// Before ssh had -W, the jump host ran nc.
	relays := forward == "" &&
		slices.Equal(strings.Fields(strings.Join(command, " ")), strings.Fields(s.expand("nc %h %p")))
	if !forwards && !relays {
		return Settings{}, errProxyCommand
	}
	return jump, nil
}

// setDestination takes [ssh://][USER@]HOST[:PORT].
func (s *Settings) setDestination(text string) {
	text = strings.TrimPrefix(text, "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		s.User = cmp.Or(s.User, text[:at])
		text = text[at+1:]
	}
	if match := hostAndPort.FindStringSubmatch(text); match != nil {
		text = match[1]
		s.Port = cmp.Or(s.Port, match[2])
	}
	s.Host = strings.Trim(text, "[]")
}
