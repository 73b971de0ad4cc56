package clientaddr

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func setOf(t testing.TB, texts ...string) *Set {
	t.Helper()
	var all []netip.Prefix
	for _, text := range texts {
		ranges, err := ParseRanges(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, ranges...)
	}
	return new(NewSet(all))
}

func privateProxies(t testing.TB) *Proxies { return &Proxies{Addresses: *setOf(t, "private")} }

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
		{[]string{"2001:db8:1:2:3:4:5:6:443"}, false, "2001:db8:1:2:3:4:5:6"},
		{[]string{"2001:db8::1:46532"}, false, "2001:db8::1"},
		{[]string{"2001:db8::1:443"}, false, "2001:db8::1:443"},
		{[]string{"::ffff:203.0.113.9:80"}, false, "203.0.113.9"},
		{[]string{"2001:db8::1:65536"}, false, "10.0.0.1"},
		{[]string{"203.0.113.9, 2002:a00:1::"}, false, "2002:a00:1::"},
		{[]string{"10.0.0.3, 10.0.0.2"}, false, "10.0.0.3"},
		{[]string{"203.0.113.9, unknown, 10.0.0.2"}, false, "10.0.0.2"},
		{[]string{"203.0.113.09"}, false, "10.0.0.1"},
		{[]string{`for=198.51.100.1, proto=https;For="[2001:db8::1]:4711";by=_p`}, true, "2001:db8::1"},
		{[]string{`for="198.51.100.1, for=203.0.113.9`}, true, "203.0.113.9"},
		{[]string{`for=203.0.113.9;host="a\",for=198.51.100.1;x=\"b"`}, true, "203.0.113.9"},
		{[]string{`for=203.0.113.9, for=_hidden`}, true, "10.0.0.1"},
	} {
		if got, _ := privateProxies(t).Client(proxy, test.lines, test.rfc7239); got.String() != test.want {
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
				if got, _ := p.Client(proxy, lines, rfc7239); got != want {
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
		host, _, _ := strings.Cut(text, ":")
		if got.IsValid() && got != parseIPv6(text) && host != got.String() {
			t.Errorf("read as %v", got)
		}
	})
}

func TestHops(t *testing.T) {
	for _, test := range []struct {
		hops                   int
		line, want, unreadable string
	}{
		{1, "192.0.2.1, 192.0.2.2, 10.0.0.3", "10.0.0.3", ""},
		{2, "192.0.2.1, 192.0.2.2, 192.0.2.3", "192.0.2.2", ""},
		{2, "nonsense, 192.0.2.2, unix:", "192.0.2.2", ""},
		{3, "192.0.2.3", "192.0.2.3", ""},
		{2, "", "10.0.0.1", ""},
		{2, "192.0.2.1, unknown, 192.0.2.3", "192.0.2.3", "unknown"},
	} {
		p := Proxies{Hops: test.hops}
		if got, unreadable := p.Client(proxy, []string{test.line}, false); got.String() != test.want || unreadable != test.unreadable {
			t.Errorf("%+v: got %v and %q", test, got, unreadable)
		}
	}
}

func TestSetAgreesWithPrefixContains(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The addresses differ only in their last byte, so that ranges often touch and overlap.
	pick := func() netip.Addr {
		octets := netip.MustParseAddr([]string{"0.0.0.0", "255.255.255.0", "::", "2001:db8::"}[random.IntN(4)]).AsSlice()
		octets[len(octets)-1] = byte(random.IntN(256))
		addr, _ := netip.AddrFromSlice(octets)
		return addr
	}
	for range 300 {
		ranges := make([]netip.Prefix, random.IntN(40))
		for i := range ranges {
			addr := pick()
			ranges[i] = netip.PrefixFrom(addr, addr.BitLen()-random.IntN(8)).Masked()
		}
		set := NewSet(ranges)
		for range 100 {
			addr := pick()
			want := slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
			if set.Contains(addr) != want {
				t.Fatalf("%v in %v: got %t", addr, ranges, !want)
			}
		}
		if set.Contains(netip.Addr{}) {
			t.Fatalf("%v has a peer without an address", ranges)
		}
	}
}

func TestHasEveryCaller(t *testing.T) {
	for ranges, want := range map[string]bool{
		"0.0.0.0/0": true, "::/0": true, "1.2.3.4/0": true, "::ffff:0:0/96": true, "128.0.0.0/1 0.0.0.0/1": true, "::/1": true, "2000::/3": true,
		"private loopback": false, "0.0.0.0/1 192.0.0.0/2": false, "2000::/4": false,
	} {
		if got := setOf(t, strings.Fields(ranges)...).HasEveryCaller(); got != want {
			t.Errorf("%s: got %t", ranges, got)
		}
	}
}

func TestCounted(t *testing.T) {
	for addr, want := range map[string]string{
		"2001:db8:1:2ff::1":                    "2001:db8:1:200::/56",
		"64:ff9b::192.0.2.1":                   "192.0.2.1/32",
		"64:ff9b:1:7::192.0.2.1":               "192.0.2.1/32",
		"64:ff9b:1:0:c0:2:100:0":               "64:ff9b:1:0:c0:2:100:0/128",
		"2002:c000:201:100::1":                 "192.0.2.1/32",
		"2001:0:4136:e378:8000:63bf:3fff:fdd2": "192.0.2.45/32",
	} {
		if got := Counted(netip.MustParseAddr(addr), 56); got.String() != want {
			t.Errorf("%s: got %v, want %s", addr, got, want)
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
