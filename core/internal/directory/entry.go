package directory

import (
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

// Kind is what happened to a budget.
type Kind uint8

// The kinds. A policy starts a Ban by itself; an operator or the program makes a Block.
const (
	Block Kind = iota
	Override
	Ban
	Refusal

	kinds
)

func (k Kind) String() string { return [kinds]string{"block", "override", "ban", "refusal"}[k] }

// Entry is one ban, block, override or refusal. Its JSON is what the store keeps.
type Entry struct {
	Subject
	Kind Kind `json:"k"`
	// At is zero for a ban whose start this instance did not see.
	At time.Time `json:"t,omitzero"`
	// Until is when the entry is of no more use.
	Until    time.Time `json:"u"`
	Operator string    `json:"o,omitzero"`
	Note     string    `json:"n,omitzero"`
	// Request is the one that was refused or started the ban, and nil for other kinds.
	Request *Request `json:"r,omitzero"`
}

// Request is what one request asked of a policy.
type Request struct {
	Tier  string `json:"t,omitzero"`
	Limit int64  `json:"l"`
	Cost  int64  `json:"c"`
	// Used is the budget's use after it.
	Used int64 `json:"u"`
	// Reason is why it was refused, or "".
	Reason string `json:"r,omitzero"`
}

// Subject names a budget without its caller's key. Its JSON holds nothing that the caller sent.
type Subject struct {
	// Policy is the fingerprint of the policy's Rule.Budget.
	Policy Fingerprint `json:"b"`
	Alias  store.Alias `json:"-"`
	Parts  []Part      `json:"p"`
	// Hash finds the budget in this instance's memory. It is 0 if only other instances have seen the key.
	Hash uint64 `json:"-"`
	// Key is the key itself. It is kept only for a store that knows no aliases.
	Key []byte `json:"-"`
}

// Part is one part of a key.
type Part struct {
	// Source is as in expr.KeyPart.
	Source      string      `json:"s"`
	Fingerprint Fingerprint `json:"f"`
	// Text is the start of the value, if this instance has seen it and it is no secret.
	Text string `json:"-"`
}

// NewSubject describes the budget of a key within a Rule.Budget.
func NewSubject(budget string, key []byte, hash uint64, ipv6Prefix int) Subject {
	s := Subject{Policy: FingerprintOfPolicy(budget), Alias: store.AliasOf(budget, key), Hash: hash}
	for _, part := range expr.ParseKey(key, ipv6Prefix) {
		kept := Part{Source: part.Source, Fingerprint: FingerprintOf(part.Text)}
		if !IsSecret(part.Source) {
			kept.Text = Shorten(part.Text)
		}
		s.Parts = append(s.Parts, kept)
	}
	return s
}

// HasAny reports whether some part of the key has one of the fingerprints.
func (s *Subject) HasAny(fingerprints []Fingerprint) bool {
	return slices.ContainsFunc(s.Parts, func(p Part) bool { return slices.Contains(fingerprints, p.Fingerprint) })
}

// Fingerprint is equal for equal texts on every instance, and holds none of their characters.
type Fingerprint uint64

// FingerprintOf ignores case, white space around the text and the scheme of a
// bearer token, as people who type a value seldom know how a policy spelled it.
func FingerprintOf(text string) Fingerprint {
	text = strings.ToLower(strings.TrimSpace(text))
	return fingerprint("part:" + strings.TrimPrefix(text, "bearer "))
}

// FingerprintOfPolicy stands for a Rule.Budget.
func FingerprintOfPolicy(budget string) Fingerprint { return fingerprint("budget:" + budget) }

func fingerprint(text string) Fingerprint {
	sum := sha256.Sum256([]byte(text))
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

var (
	plainSource = regexp.MustCompile(`^(?:(?:ip|user|method|host|route|path)$|(?:claim|param|body)\()`)
	secretName  = regexp.MustCompile(`(?i)key|token|secret|passw|session|credential|otp|code`)
)

// IsSecret reports whether the values of a source must not be shown. It lists what
// may be shown rather than what may not, so that a header, query, cookie, the
// program's own function, a Limiter's key and text made from several are all secret.
func IsSecret(source string) bool {
	return !plainSource.MatchString(source) || secretName.MatchString(source)
}

// longestText is the most bytes of a caller's text that are kept to be shown.
const longestText = 200

// Shorten cuts a text that is too long to show, between two characters.
func Shorten(text string) string {
	if len(text) <= longestText {
		return text
	}
	return strings.ToValidUTF8(text[:longestText], "") + "…"
}
