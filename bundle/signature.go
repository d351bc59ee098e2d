package bundle

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"aead.dev/minisign"
)

// GenerateKey returns a new signing key and its public key, in minisign's text
// formats. The private key has no password.
func GenerateKey() (private, public []byte, err error) {
	publicKey, privateKey, err := minisign.GenerateKey(rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	private, err = privateKey.MarshalText()
	if err != nil {
		return nil, nil, err
	}
	public, err = publicKey.MarshalText()
	if err != nil {
		return nil, nil, err
	}
	return append(private, '\n'), append(public, '\n'), nil
}

func sign(manifest, privateKey []byte) ([]byte, error) {
	if minisign.IsEncrypted(privateKey) {
		return nil, errors.New("the signing key has a password; use a key from `airlift bundle keygen`")
	}
	var key minisign.PrivateKey
	if key.UnmarshalText(privateKey) != nil {
		return nil, errors.New("the signing key is not a minisign private key; give NAME, not NAME.pub")
	}
	hashed := minisign.NewReader(bytes.NewReader(manifest))
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return nil, err
	}
	// The default comment holds the time, which would make equal builds differ.
	return hashed.SignWithComments(key, "airlift bundle manifest", "signature of an airlift bundle"), nil
}

func checkSignature(manifest, signature, publicKey []byte) error {
	var key minisign.PublicKey
	if key.UnmarshalText(publicKey) != nil {
		return errors.New("the trusted key is not a minisign public key; give NAME.pub from `airlift bundle keygen`")
	}
	if len(signature) == 0 {
		return ErrUnsigned
	}
	var parsed minisign.Signature
	if parsed.UnmarshalText(signature) != nil {
		return fmt.Errorf("%w: its signature cannot be read", ErrAltered)
	}
	if parsed.KeyID != key.ID() {
		return fmt.Errorf("%w: key %016X signed it, and the trusted key is %016X", ErrWrongKey, parsed.KeyID, key.ID())
	}
	if !minisign.Verify(key, manifest, signature) {
		return fmt.Errorf("%w: its manifest does not match its signature", ErrAltered)
	}
	return nil
}
