package redisstore

import (
	"encoding/base64"
	"net/url"

	"github.com/penstock-go/penstock/core/store"
)

// The names of keys are a promise: docs/redis.md describes them, and a change
// to them or to the records needs a new version.
const version = "v1"

// tags are the hash tags. A batch must stay in one Cluster slot, so there are
// few; the slot of the nth lies in the nth 32nd of all slots, so they spread evenly.
var tags = [store.AliasGroups]string{
	"mi", "by", "qx", "f9", "tf", "db", "o2", "gg", "sj", "lo", "po", "oj", "ed", "m1", "fa", "iq",
	"k4", "ca", "ot", "x5", "jj", "ez", "io", "yk", "z6", "rc", "ab", "i7", "c9", "tx", "gy", "p8",
}

// keyID is a Redis key, without the namespace.
type keyID struct {
	digest [16]byte
	tag    uint8
}

// identify takes the tag from the caller's key alone, so that policies which
// count the same caller are decided in one step on Cluster too.
func identify(budget string, key []byte) keyID {
	alias := store.AliasOf(budget, key)
	return keyID{digest: alias.Digest(), tag: alias.Group()}
}

// keyPrefix escapes the namespace, whose braces would otherwise be the hash tag.
func keyPrefix(namespace string) string {
	return "penstock:" + version + ":" + url.QueryEscape(namespace) + ":{"
}

func (id keyID) appendName(text []byte, prefix string) []byte {
	text = append(append(append(text, prefix...), tags[id.tag]...), "}:"...)
	return base64.RawURLEncoding.AppendEncode(text, id.digest[:])
}
