// Package words splits a line into words by the quoting rules that Ansible's inventories and ssh_config share.
package words

import (
	"errors"
	"strings"
)

// Comments says where a # outside quotes begins a comment.
type Comments int

// The two programs differ in this.
const (
	AtWordStart Comments = iota
	Anywhere
)

// Split returns the words of a line, without their quotes. Its errors never quote the line, which may hold a password.
func Split(line string, comments Comments) ([]string, error) {
	var (
		all    []string
		word   strings.Builder
		inWord bool
		quote  byte
	)
	endWord := func() {
		if inWord {
			all = append(all, word.String())
		}
		word.Reset()
		inWord = false
	}
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case c == '\\' && i+1 < len(line) && escapes(quote, line[i+1]):
			i++
			word.WriteByte(line[i])
			inWord = true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '"' || c == '\'':
			quote = c
			inWord = true
		case c == '#' && (comments == Anywhere || !inWord):
			endWord()
			return all, nil
		case c == ' ' || c == '\t' || c == '\n':
			endWord()
		default:
			word.WriteByte(c)
			inWord = true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	endWord()
	return all, nil
}

// escapes tells whether a backslash stands for the next character. Before any other it is kept, as in a Windows path.
func escapes(quote, next byte) bool {
	switch quote {
	case '"':
		return next == '"' || next == '\\'
	case '\'':
		return false
	}
	return strings.IndexByte(`"'\ #`, next) >= 0
}
