// Package sshconfig works out what OpenSSH's client would connect to, from an ssh_config and a command line.
//
// It runs no command, and reads files only through its caller, so that a daemon can do this for a remote user.
// That rules out the usual library, which reads included files by itself, and whose ? also matches no character.
package sshconfig

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"airlift.example/airlift/internal/inventory/words"
)

const (
	maxFileSize = 16 << 20
	// maxFiles also ends a file that includes itself.
	maxFiles = 1000
)

var directivePattern = regexp.MustCompile(`^([A-Za-z0-9]+)(?:[ \t]*=[ \t]*|[ \t]+)(.+)$`)

// Files is the caller's file system.
type Files interface {
	Open(path string) (io.ReadCloser, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Config is an ssh_config. The zero value is an empty one.
type Config struct {
	path  string
	lines []directive
}

// directive is a line that matters here.
type directive struct {
	// keyword is in lower case.
	keyword   string
	arguments []string
	// rest is the text after the keyword.
	rest string
	// place is FILE:LINE.
	place string
	// included has the lines of each file of an Include.
	included [][]directive
}

// isSetting tells the keywords that decide where a connection goes, and as whom.
func isSetting(keyword string) bool {
	return slices.Contains([]string{"hostname", "user", "port", "identityfile", "proxyjump", "proxycommand"}, keyword)
}

// Load reads a file and those that it includes. Home is the user's home directory.
func Load(files Files, path, home string) (Config, error) {
	l := loader{files: files, home: home}
	lines, err := l.load(path)
	return Config{path: path, lines: lines}, err
}

type loader struct {
	files  Files
	home   string
	loaded int
}

func (l *loader) load(path string) ([]directive, error) {
	l.loaded++
	if l.loaded > maxFiles {
		return nil, fmt.Errorf("%s: more than %d files are included; one may include itself", path, maxFiles)
	}
	text, err := l.read(path)
	if err != nil {
		return nil, err
	}
	var lines []directive
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		d, err := parseDirective(line)
		d.place = fmt.Sprintf("%s:%d", path, i+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.place, err)
		}
		if d.keyword == "include" {
			d.included, err = l.include(d.arguments)
			if err != nil {
				return nil, err
			}
		}
		if d.rest != "" {
			lines = append(lines, d)
		}
	}
	return lines, nil
}

func (l *loader) read(path string) (string, error) {
	file, err := l.files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return string(text), err
}

// parseDirective returns the zero directive for one that does not matter here.
func parseDirective(line string) (directive, error) {
	match := directivePattern.FindStringSubmatch(line)
	if match == nil {
		return directive{}, errors.New("expected a keyword, a space and a value")
	}
	d := directive{keyword: strings.ToLower(match[1]), rest: match[2]}
	if !isSetting(d.keyword) && !slices.Contains([]string{"host", "match", "include"}, d.keyword) {
		return directive{}, nil
	}
	arguments, err := words.Split(d.rest, words.AtWordStart)
	if err != nil {
		return directive{}, err
	}
	if len(arguments) == 0 {
		return directive{}, fmt.Errorf("%s has no value", match[1])
	}
	if len(arguments) > 1 && isSetting(d.keyword) && d.keyword != "proxycommand" {
		return directive{}, fmt.Errorf("%s takes one value; quote it if it has spaces", match[1])
	}
	d.arguments = arguments
	return d, nil
}

// include takes a relative path from ~/.ssh, as ssh does wherever the including file is.
func (l *loader) include(patterns []string) ([][]directive, error) {
	var included [][]directive
	for _, pattern := range patterns {
		if rest, found := strings.CutPrefix(pattern, "~/"); found {
			pattern = filepath.Join(l.home, rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(l.home, ".ssh", pattern)
		}
		for _, path := range l.glob(pattern) {
			if info, err := l.files.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()) {
				continue
			}
			lines, err := l.load(path)
			if err != nil {
				return nil, err
			}
			included = append(included, lines)
		}
	}
	return included, nil
}

func (l *loader) glob(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	base := filepath.Base(pattern)
	var paths []string
	for _, dir := range l.glob(filepath.Dir(pattern)) {
		// Like ssh, this takes a directory that cannot be listed for one without a match.
		entries, _ := l.files.ReadDir(dir)
		for _, e := range entries {
			matched, _ := filepath.Match(base, e.Name())
			hidden := e.Name()[0] == '.' && base[0] != '.'
			if matched && !hidden {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
	}
	return paths
}
