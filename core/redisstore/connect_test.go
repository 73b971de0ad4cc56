package redisstore

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/internal/redistest"
)

func TestConnectReadsEachKindOfURL(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"127.0.0.1:1":                                    "127.0.0.1:1 db 0 tls false",
		"REDIS://:pw@127.0.0.1:1/2":                      "127.0.0.1:1 db 2 tls false",
		"unix:///nowhere/redis.sock?db=1":                "/nowhere/redis.sock db 1 tls false",
		"valkey://127.0.0.1:1":                           "127.0.0.1:1 db 0 tls false",
		"valkeys://127.0.0.1:1?dial_timeout=1s":          "127.0.0.1:1 db 0 tls true",
		"redis://127.0.0.1:1?addr=127.0.0.1:2":           "cluster [127.0.0.1:1 127.0.0.1:2] tls false",
		"rediss+cluster://127.0.0.1:1":                   "cluster [127.0.0.1:1] tls true",
		"redis://127.0.0.1:1/3?master_name=m":            "FailoverClient db 3 tls false",
		"valkey+sentinel://127.0.0.1:1?master_name=main": "FailoverClient db 0 tls false",
	} {
		client, err := Connect(" " + address + "\n")
		must(t, err)
		var got string
		switch client := client.(type) {
		case *redis.Client:
			got = fmt.Sprint(client.Options().Addr, " db ", client.Options().DB, " tls ", client.Options().TLSConfig != nil)
		case *redis.ClusterClient:
			got = fmt.Sprint("cluster ", client.Options().Addrs, " tls ", client.Options().TLSConfig != nil)
		}
		client.Close()
		expect(t, address, got, want)
	}
}

func TestConnectNamesTheMistakeButNotThePassword(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"":                                                  "write it as",
		"http://:secret@127.0.0.1":                          "scheme",
		"redis+ring://:secret@127.0.0.1":                    "scheme",
		"secret@x://127.0.0.1":                              "write it as",
		"redis://:secret@127.0.0.1:port":                    "write it as",
		"redis://:secret%zz@127.0.0.1":                      "percent-encode",
		"redis://:1/secret@127.0.0.1":                       "percent-encode",
		"redis://:1?secret@127.0.0.1":                       "percent-encode",
		"redis://:1#secret@127.0.0.1":                       "percent-encode",
		"redis://127.0.0.1?master_name=m&password=a&secret": "percent-encode",
		"redis://:secret@127.0.0.1/first":                   "database",
		"redis://:secret@127.0.0.1?pool=3":                  "pool",
		"redis://:secret@127.0.0.1?addr=nowhere":            "nowhere",
		"redis+sentinel://:secret@127.0.0.1":                "master_name",
	} {
		client, err := Connect(address)
		if text := fmt.Sprint(err); client != nil || !strings.Contains(text, want) || strings.Contains(text, "secret") {
			t.Errorf("Connect(%q) gave %v, %v; want an error with %q", address, client, err, want)
		}
	}
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	const password = "secret/@#"
	set := redistest.StartSentinel(t)
	set.Sentinel.Do("sentinel", "set", "primary", "auth-pass", password)
	set.Primary.Do("config", "set", "requirepass", password)
	for _, address := range []string{set.Primary.URL(), set.URL()} {
		for _, given := range []string{password, "secret but wrong"} {
			client, err := Connect(strings.Replace(address, "://", "://"+url.UserPassword("", given).String()+"@", 1))
			must(t, err)
			err = try(patient(client, "test"), take(hourly, "ann", 5))
			client.Close()
			if (err == nil) != (given == password) || strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("%s with %q: %v", address, given, err)
			}
		}
	}
}
