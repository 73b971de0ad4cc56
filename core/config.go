package core

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Config says who may call what, and how often. It is what a policy file holds,
// and each zero value is the file's default.
type Config struct {
	// Disabled swaps every limiter for the no-op one: nothing is counted and no header is written.
	Disabled bool
	Policies []Policy
	Routes   []Route
	// Global names the policies for every request, unknown paths included.
	Global []string
	// ExemptWhen is a condition that frees a request from all policies.
	ExemptWhen Expr

	// TrustedProxies are addresses, CIDR ranges, "private", "loopback" or "unix".
	// Only these peers are believed about the client's address.
	TrustedProxies []string
	// TrustedHops is the number of proxies in front, the peer included, for where their
	// addresses are not known. With TrustedProxies as well, the peer must be one of those.
	TrustedHops int
	// ClientIPHeader is "X-Forwarded-For" (the default), "Forwarded", or a header that holds one address.
	ClientIPHeader string
	// IPv6Prefix is the length of the prefix by which IPv6 callers are counted: 56 by default.
	IPv6Prefix int

	Headers HeaderDialect
	// MaxBody is the most that Body reads, in bytes: 32 MiB by default.
	MaxBody int64
	Reject  Reject
	// CORSOrigins are the origins, such as "https://app.example.com", whose pages may read
	// a refusal with credentials. If it is nil, every page may read one without
	// credentials. If it is empty, a refusal gets no CORS headers.
	CORSOrigins []string
}

// Policy is one named limit.
type Policy struct {
	Name string
	// Previously is the name that the policy had before it was renamed. Its counts are carried over.
	Previously string
	Algorithm  Algorithm
	// LimitFrom, if set, computes the limit for each request, in place of the algorithm's.
	LimitFrom Expr
	// RefillFrom, if set, computes a token bucket's Refill for each request.
	RefillFrom Expr
	// Anchor is when the periods of a fixed window's Calendar start: a [Time], or a text or
	// claim that holds a date, an RFC 3339 instant or Unix seconds. Empty is the calendar's own start.
	Anchor Expr
	// Overage is how many permits a fixed window admits past its limit.
	Overage Expr
	// Notify lists the percentages of the limit that [OnThreshold] tells of.
	Notify []int
	Queue  Queue
	// Key says whose budget a request uses: a text, a List of texts, or Everyone.
	// The default is the user or else the address; with BeforeAuth, the address.
	// Concurrency has no default.
	Key Expr
	// IPv6Prefix, if not 0, takes the place of the config's.
	IPv6Prefix int
	// When is a condition without which the policy does not apply.
	When Expr
	// Tiers override the numbers. The first that holds wins.
	Tiers []Tier

	// Cost is the permits that a request takes: 1 by default.
	Cost Expr
	// Estimate stands in place of Cost: it is reserved first, and corrected by Admission.Settle.
	Estimate Expr
	// CountStatus, if not empty, lists the only responses that count: codes
	// such as "401", or classes such as "4xx".
	CountStatus []string
	// NoReserve, with CountStatus, is reserve = false: a response counts only once it is
	// there. No request waits for another's status, and parallel ones can overshoot the limit.
	NoReserve bool
	// Ban is how long a key that has used up its limit is locked out: the first time, the second, and so on.
	Ban []time.Duration

	// Preflights says whether a browser's CORS preflights count like other requests.
	Preflights Preflights

	Advertise Advertise
	Mode      Mode
	// BeforeAuth has the policy enforced ahead of authentication, where an adapter's BeforeAuth is mounted.
	BeforeAuth   bool
	Scope        Scope
	OnStoreError StoreErrorMode
	// MaxKeys caps the keys held in this process: 1,000,000 by default.
	MaxKeys int64
	Reject  Reject
}

// Algorithm is FixedWindow, SlidingWindow, TokenBucket or Concurrency.
// In all of them a Limit of 0 refuses everything.
type Algorithm interface {
	limit() int64
	rule(at problem.Place) algorithm.Rule
}

// FixedWindow admits Limit permits, which all return when the window ends.
type FixedWindow struct {
	Limit int64
	// Window opens at a key's first request.
	Window time.Duration
	// Calendar, in place of Window, follows the clocks of Timezone (UTC if nil).
	Calendar Calendar
	Timezone *time.Location
}

// SlidingWindow cuts Window into Segments (6 by default). A permit returns one
// window after the start of the segment in which it was granted.
type SlidingWindow struct {
	Limit    int64
	Window   time.Duration
	Segments int
}

// TokenBucket starts full at Limit, and gains Refill tokens each Period at a steady rate.
type TokenBucket struct {
	Limit, Refill int64
	Period        time.Duration
}

// Concurrency lets at most Limit permits be out at once.
type Concurrency struct {
	Limit int64
	// Adaptive, if set, makes Limit a ceiling.
	Adaptive *Adaptive
}

// Adaptive has a concurrency limit follow what the service can do, as its latency
// and throughput show. It is counted in each instance, and refuses with 503.
type Adaptive struct {
	// Min is the least that the limit falls to: 1 by default.
	Min int64
}

// Queue lets requests wait instead of being refused. Each key has its own.
type Queue struct {
	// Limit is counted in permits; 0 means no queue.
	Limit int64
	Order QueueOrder
	// Timeout is the longest wait: a minute by default.
	Timeout time.Duration

	// Priority is a whole number from -1000 to 1000, 0 by default. Higher ones go first.
	Priority Expr
	// ShareBy names a request's tenant, as Policy.Key names its budget. Within one
	// priority, tenants get permits in proportion to their Weight, which is 1 by default.
	ShareBy, Weight Expr
}

// Tier gives some requests other numbers. A key keeps its use across tiers.
type Tier struct {
	Name string
	When Expr
	// Limit, a fixed window's Overage and a token bucket's Refill are the policy's unless set.
	Limit   Expr
	Overage Expr
	Refill  int64
	// RefillFrom, if set, computes Refill for each request.
	RefillFrom Expr
	// Exempt requests are not counted by the policy.
	Exempt bool
}

// Route binds policies to the requests that match a pattern such as "GET /api/*".
// It replaces the routes that are broader than it.
type Route struct {
	Pattern  string
	Policies []string
	// Exempt, in place of Policies, frees the requests from broader routes and from Config.Global.
	Exempt bool
	// Inherit keeps the broader route's policies too.
	Inherit bool
	// Cost overrides that of those of Policies that count over time. With Int(0) they
	// count nothing, show their quota, and refuse only a key that is banned.
	Cost Expr
	// MaxBody, if not 0, takes the place of the config's, here and in narrower routes.
	// A route that has it and nil Policies keeps those of the broader route.
	MaxBody int64
}

// Reject shapes the response to a refused request. What is left zero stays as it was.
type Reject struct {
	Status      int
	ContentType string
	// Body is nil to keep the body, and empty to have none.
	Body []byte
	// BodyFrom, if set, computes the body from the values of the [Refusal], in place of Body.
	BodyFrom Expr
	// Headers are constants, or computed like BodyFrom. Each replaces Penstock's own
	// header of that name, and an empty text removes it.
	Headers map[string]Expr
}

// HeaderDialect is the kind of quota headers that responses carry.
type HeaderDialect string

// The dialects. The IETF ones are revisions of draft-ietf-httpapi-ratelimit-headers.
const (
	XRateLimit HeaderDialect = "x-ratelimit" // the default
	IETF12     HeaderDialect = "ietf-12"
	IETF10     HeaderDialect = "ietf-10"
	NoHeaders  HeaderDialect = "none"
)

// Calendar is a period that a fixed window can follow.
type Calendar string

// The calendars. Weeks start on Monday.
const (
	Minute Calendar = "minute"
	Hour   Calendar = "hour"
	Day    Calendar = "day"
	Week   Calendar = "week"
	Month  Calendar = "month"
)

// QueueOrder says who is served first.
type QueueOrder string

const (
	// OldestFirst is the default, and lets nobody overtake a waiter. A full queue refuses the newcomer.
	OldestFirst QueueOrder = "oldest_first"
	// NewestFirst lets a newcomer that fits go at once. A full queue refuses its oldest waiters.
	NewestFirst QueueOrder = "newest_first"
)

// Mode says whether a policy refuses requests.
type Mode string

const (
	// Enforce is the default.
	Enforce Mode = "enforce"
	// Shadow counts and reports, but never refuses, delays or writes a header.
	Shadow Mode = "shadow"
	// Off is the no-op limiter.
	Off Mode = "off"
)

// Preflights says what a CORS preflight costs.
type Preflights string

const (
	// FreePreflights is the default. A preflight that the application answers as one costs
	// nothing. Those that it answers otherwise use up a second budget of the same size.
	FreePreflights Preflights = "free"
	// CountPreflights counts them like any request.
	CountPreflights Preflights = "count"
)

// Scope says where a policy is counted.
type Scope string

const (
	// Shared is the default, and counts in the engine's store, if it has one.
	Shared Scope = "shared"
	// Instance always counts in this process.
	Instance Scope = "instance"
)

// StoreErrorMode says what a policy does while the store fails.
type StoreErrorMode string

const (
	// FailLocal is the default. Each instance goes on from the last count that it saw, and
	// adds what it has granted when the store is back.
	FailLocal StoreErrorMode = "local"
	// FailAllow lets requests through uncounted.
	FailAllow StoreErrorMode = "allow"
	// FailReject answers 503.
	FailReject StoreErrorMode = "reject"
)

// Advertise says whether quota headers may describe a policy.
type Advertise uint8

const (
	// AdvertiseDefault is yes, unless the policy has CountStatus: a guesser need not know how many tries are left.
	AdvertiseDefault Advertise = iota
	// AdvertiseAlways is advertise = true.
	AdvertiseAlways
	// AdvertiseNever is advertise = false.
	AdvertiseNever
)
