package oauth

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// Vault encrypts what goes to the store or to a browser. Each value is bound to a label, which for
// a record is its key, so that it is worthless anywhere else.
type Vault struct {
	store Store
	aead  cipher.AEAD
}

// NewVault takes a key of 32 bytes.
func NewVault(store Store, key []byte) (*Vault, error) {
	const keyBytes = 32
	if len(key) != keyBytes {
		return nil, fmt.Errorf("the secret key has %d bytes, not %d", len(key), keyBytes)
	}
	own, err := hkdf.Key(sha256.New, key, nil, "countersign oauth", keyBytes)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(own)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{store, aead}, err
}

// encoding is strict so that a sealed value has one spelling, bar line breaks.
var encoding = base64.RawURLEncoding.Strict()

func seal[T any](v *Vault, label string, value T) string {
	plain, _ := json.Marshal(value) // our records always encode
	return encoding.EncodeToString(v.aead.Seal(nil, nil, plain, []byte(label)))
}

// unseal gives nil for anything that was not sealed with this key and label.
func unseal[T any](v *Vault, label, text string) *T {
	sealed, err := encoding.DecodeString(text)
	if err != nil {
		return nil
	}
	var value T
	if plain, err := v.aead.Open(nil, nil, sealed, []byte(label)); err != nil || json.Unmarshal(plain, &value) != nil {
		return nil
	}
	return &value
}

func save[T any](ctx context.Context, v *Vault, key string, value T) error {
	return v.store.Put(ctx, key, []byte(seal(v, key, value)))
}

// load takes a record made under another secret key for none, so people just sign in again.
func load[T any](ctx context.Context, v *Vault, key string) (*T, error) {
	sealed, err := v.store.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read the store: %w", err)
	}
	return unseal[T](v, key, string(sealed)), nil
}

// digest is also PKCE's S256.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return encoding.EncodeToString(sum[:])
}
