package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"regexp"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/ssh"

	"airlift.example/airlift/bundle"
	"airlift.example/airlift/internal/pki"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"airlift": main})
}

// TestScripts drives the real commands. The scripts register no Machine, so the daemon connects to nothing.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("AIRLIFT_SERVER", "unix://state/airlift.sock")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"fixtures": writeFixtures, "await": await},
	})
}

// writeFixtures makes a small bundle signed by the key "site", an SSH key, and a TLS certificate for loopback.
func writeFixtures(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("airlift", "bundle", "keygen", "--out", "site"))
	var layer, archive bytes.Buffer
	component := bundle.Component{Name: "etcd", Version: "3.6.17", Architecture: runtime.GOARCH, Default: true}
	component, err := bundle.Pack(&layer, component, fstest.MapFS{"bin/etcd": {Data: []byte("not quite etcd")}})
	ts.Check(err)
	layers := []bundle.Layer{{Component: component, Data: bytes.NewReader(layer.Bytes())}}
	ts.Check(bundle.Write(&archive, []byte(ts.ReadFile("site")), layers))

	_, key, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	sshKey, err := ssh.MarshalPrivateKey(key, "")
	ts.Check(err)
	authority, err := pki.NewAuthority("test")
	ts.Check(err)
	server, err := authority.Issue("daemon", "127.0.0.1")
	ts.Check(err)

	for name, content := range map[string][]byte{
		"bundle.tar": archive.Bytes(), "id_ed25519": pem.EncodeToMemory(sshKey),
		"ca.pem": []byte(authority.Certificate), "server.pem": []byte(server.PEM()),
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600))
	}
}

// await FILE PATTERN [VARIABLE] waits for a match, and sets the variable to its first group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(ts.MkAbs(args[0]))
		if match := pattern.FindSubmatch(text); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(match[1]))
			}
			return
		}
	}
	ts.Fatalf("%s never matched %s:\n%s", args[0], args[1], ts.ReadFile(args[0]))
}
