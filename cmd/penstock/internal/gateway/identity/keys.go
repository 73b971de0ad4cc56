package identity

import (
	"sync/atomic"

	"github.com/golang-jwt/jwt/v5"
)

// Keys is what verifies tokens: a shared secret or a JWKS.
type Keys interface {
	// Reload reads the keys again. If that fails, the old ones stay.
	Reload() error
	// Failing reports whether the keys are out of date because their issuer is down.
	Failing() bool

	current() *keySet
	// renewed is current after a token did not verify, which may be the first of a new key.
	renewed() *keySet
}

// keySet is the keys in force at one time. A change of keys makes a new one.
type keySet struct {
	find jwt.Keyfunc
	// contents tells whether two sets have the same keys.
	contents string
}

// SharedKey returns the Keys of tokens that are signed with a secret. Call Reload before their first use.
func SharedKey(read func() (string, error)) Keys { return &sharedKey{read: read} }

type sharedKey struct {
	read func() (string, error)
	keys atomic.Pointer[keySet]
}

func (k *sharedKey) current() *keySet { return k.keys.Load() }

func (k *sharedKey) renewed() *keySet { return k.current() }

func (k *sharedKey) Failing() bool { return false }

func (k *sharedKey) Reload() error {
	secret, err := k.read()
	if err != nil {
		return err
	}
	if old := k.current(); old == nil || old.contents != secret {
		k.keys.Store(&keySet{contents: secret, find: func(*jwt.Token) (any, error) { return []byte(secret), nil }})
	}
	return nil
}
