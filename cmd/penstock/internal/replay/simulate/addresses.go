package simulate

import (
	"net/netip"

	"github.com/cespare/xxhash/v2"
)

// addresses finds out whether a log has its callers' addresses, or those of a proxy in front of them.
type addresses struct {
	clients                   sample
	requests, privateRequests int64
}

// These are the marks in addresses.clients.
const (
	publicAddress = 1 + iota
	privateAddress
)

func (a *addresses) add(client netip.Addr) {
	mark := int64(publicAddress)
	if !client.IsValid() || client.IsPrivate() || client.IsLoopback() || client.IsLinkLocalUnicast() {
		mark = privateAddress
		a.privateRequests++
	}
	a.requests++
	bytes := client.As16()
	a.clients.raise(callerID(xxhash.Sum64(bytes[:])), mark)
}

// mostlyPrivate also goes by requests, because one load balancer is a single address among many scanners.
func (a *addresses) mostlyPrivate() bool {
	return 2*a.clients.count(privateAddress) > a.clients.callers() || 10*a.privateRequests > 9*a.requests
}
