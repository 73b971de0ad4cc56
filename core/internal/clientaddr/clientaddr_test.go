package clientaddr

import (
	"encoding/binary"
	"net/netip"
	"testing"
)

func privateProxies(t testing.TB) *Proxies {
	var p Proxies
	if err := p.Add("private"); err != nil {
		t.Fatal(err)
	}
	return &p
}

var proxy = netip.MustParseAddr("10.0.0.1")

func TestClient(t *testing.T) {
	for _, test := range []struct {
		lines   []string
		rfc7239 bool
		want    string
	}{
		{nil, false, "10.0.0.1"},
		{[]string{"198.51.100.1, 203.0.113.9", "10.0.0.2"}, false, "203.0.113.9"},
		{[]string{"203.0.113.9:80,, 10.0.0.2 ,", ""}, false, "203.0.113.9"},
		{[]string{"::ffff:203.0.113.9"}, false, "203.0.113.9"},
		{[]string{"[2001:db8::1]"}, false, "2001:db8::1"},
		{[]string{"10.0.0.3, 10.0.0.2"}, false, "10.0.0.3"},
		{[]string{"203.0.113.9, unknown, 10.0.0.2"}, false, "10.0.0.2"},
		{[]string{"203.0.113.09"}, false, "10.0.0.1"},
		{[]string{`for=198.51.100.1, proto=https;For="[2001:db8::1]:4711";by=_p`}, true, "2001:db8::1"},
		{[]string{`for="198.51.100.1, for=203.0.113.9`}, true, "203.0.113.9"},
		{[]string{`for=203.0.113.9;host="a\",for=198.51.100.1;x=\"b"`}, true, "203.0.113.9"},
		{[]string{`for=203.0.113.9, for=_hidden`}, true, "10.0.0.1"},
	} {
		if got := privateProxies(t).Client(proxy, test.lines, test.rfc7239); got.String() != test.want {
			t.Errorf("%q: got %v, want %s", test.lines, got, test.want)
		}
	}
}

// FuzzForwarded checks that nothing a caller writes outweighs what a proxy appends.
func FuzzForwarded(f *testing.F) {
	for _, seed := range []string{"", `"`, `for="\`, "10.0.0.9", "[::1", ",;="} {
		f.Add(seed)
	}
	p, want := privateProxies(f), netip.MustParseAddr("203.0.113.9")
	f.Fuzz(func(t *testing.T, forged string) {
		for rfc7239, appended := range map[bool]string{false: "203.0.113.9, 10.0.0.2", true: `for="203.0.113.9:1", for=10.0.0.2`} {
			p.Client(proxy, []string{forged}, rfc7239)
			for _, lines := range [][]string{{forged, appended}, {forged + ", " + appended}} {
				if got := p.Client(proxy, lines, rfc7239); got != want {
					t.Errorf("%q: got %v", lines, got)
				}
			}
		}
	})
}

// FuzzParse holds the quick parser to net/netip.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.2.3.4", "255.255.255.255:80", "1.2.3.256", "01.2.3.4", "1.2.3.4.5", "1.2.3.4444", "[::1%x]:1", "[::%]]:0", "1.2.3."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := netip.ParseAddr(text)
		if withPort, portErr := netip.ParseAddrPort(text); portErr == nil {
			want, err = withPort.Addr(), nil
		}
		got := Parse(text)
		if err == nil && got != Normalize(want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if quick, ok := parseIPv4(text); ok && text != quick.String() && text[:len(quick.String())+1] != quick.String()+":" {
			t.Errorf("read as %v", quick)
		}
	})
}

func TestTrustsAgreesWithPrefixContains(t *testing.T) {
	for bits := range 33 {
		trusted := netip.PrefixFrom(netip.MustParseAddr("203.0.113.77"), bits)
		var p Proxies
		if err := p.Add(trusted.String()); err != nil {
			t.Fatal(err)
		}
		for flipped := range 33 {
			var octets [4]byte
			binary.BigEndian.PutUint32(octets[:], asNumber(trusted.Addr())^1<<flipped)
			if addr := netip.AddrFrom4(octets); p.Trusts(addr) != trusted.Contains(addr) {
				t.Errorf("%v in %v: got %t", addr, trusted, p.Trusts(addr))
			}
		}
		if p.Trusts(netip.IPv6Loopback()) || p.Trusts(netip.Addr{}) {
			t.Errorf("%v covers a peer that has no IPv4 address", trusted)
		}
	}
}

func TestIsNearbyKnowsEveryFirstByte(t *testing.T) {
	for first := range 256 {
		for _, second := range []byte{0, 16, 168} {
			if addr := netip.AddrFrom4([4]byte{byte(first), second, 0, 1}); IsNearby(addr) != (addr.IsPrivate() || addr.IsLoopback()) {
				t.Errorf("%v: got %t", addr, IsNearby(addr))
			}
		}
	}
}
