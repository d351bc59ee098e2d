package lab

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"

	"golang.org/x/crypto/ssh"
)

// writeKeyPair writes a new SSH key to path, and its public key to path.pub.
func writeKeyPair(path string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	sshPublic, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, pem.EncodeToMemory(block), 0o600); err != nil {
		return err
	}
	return os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(sshPublic), 0o600)
}
