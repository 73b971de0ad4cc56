package admin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/internal/redistest"
)

func loginConfig() core.Config { return must(dsl.Load("../../policies/login.hcl")) }

// logIn tries a password some times, and returns the last status.
func (r *rig) logIn(times int, address, email, password string) (status int) {
	for range times {
		request := httptest.NewRequest(http.MethodPost, "/auth/login", strings.NewReader(fmt.Sprintf(`{"email": %q}`, email)))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Password", password)
		request.RemoteAddr = address + ":1"
		w := httptest.NewRecorder()
		r.app.ServeHTTP(w, request)
		status = w.Code
	}
	return status
}

// inMemoryAndOnRedis runs a story with the instance that has the traffic, and the one that the operator asks.
func inMemoryAndOnRedis(t *testing.T, cfg core.Config, story func(t *testing.T, serving, operator *rig)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) {
		r := newRig(t, cfg)
		story(t, r, r)
	})
	t.Run("redis", func(t *testing.T) {
		server := redistest.Start(t)
		story(t, newRig(t, cfg, onRedis(server)), newRig(t, cfg, onRedis(server)))
	})
}

// await searches until the verdict has a status, as other instances list their entries a moment late.
func (r *rig) await(text, status string) (found findings) {
	r.t.Helper()
	redistest.Eventually(r.t, "a verdict of "+status+" for "+text, func() bool {
		found = r.search(text)
		return found.Verdict.Status == status
	})
	return found
}

func TestABanIsFoundByAnyPartOfItsKey(t *testing.T) {
	inMemoryAndOnRedis(t, loginConfig(), func(t *testing.T, serving, operator *rig) {
		serving.logIn(5, "[2001:db8::7]", "Ann@example.com", "wrong")
		for _, text := range []string{" ANN@example.com ", "2001:db8::99", "2001:db8::/56", "ann@example.com 2001:db8::7"} {
			found := operator.await(text, "refused")
			if b := found.Budgets[0]; b.Policy != "login_pair" || b.Ban.Kind != "ban" || b.Remedy != "reset" || found.Verdict.Policy != b.Policy ||
				time.Until(found.Verdict.Until).Round(5*time.Minute) != 15*time.Minute {
				t.Errorf("%q: %+v", text, found)
			}
		}
		if found := operator.search("bob@example.com"); found.Verdict.Status != "not_seen" || !slices.Equal(found.Unmatched, []string{"login_pair", "login_address"}) {
			t.Errorf("a stranger: %+v", found)
		}

		banned := operator.search("ann@example.com").Budgets[0]
		if banned.Key[1].Text != "ann@example.com" || banned.Key[0].Elsewhere != (serving != operator) {
			t.Errorf("key: %+v", banned.Key)
		}
		if b := operator.act("unban", banned.query()); !strings.Contains(b.Warning, "still refused") {
			t.Errorf("an unban that leaves the use: %+v", b)
		}
		if b := operator.act(banned.Remedy, banned.query()); b.Warning != "" || b.Verdict.Status == "refused" {
			t.Errorf("after the remedy: %+v", b)
		}
		redistest.Eventually(t, "a login", func() bool { return serving.logIn(1, "[2001:db8::7]", "ann@example.com", "right") == 200 })
		if listed := operator.inForce(0).Measures; len(listed) > 0 {
			t.Errorf("still listed: %+v", listed)
		}
	})
}

func TestASearchFollowsTheOtherPartsOfAKey(t *testing.T) {
	inMemoryAndOnRedis(t, loginConfig(), func(t *testing.T, serving, operator *rig) {
		for i := range 10 {
			serving.logIn(5, "192.0.2.1", fmt.Sprint("user", i), "wrong")
		}
		redistest.Eventually(t, "the address's ban", func() bool { return operator.search("user3").Verdict.Policy == "login_address" })
		if found := operator.search("user3"); len(found.Budgets) != 3 || !found.Budgets[0].Related {
			t.Errorf("want her account, her pair and her address, got %+v", found)
		}
	})
}

func TestRedisHoldsNoValueAndEveryKeyExpires(t *testing.T) {
	server := redistest.Start(t)
	serving, operator := newRigWithoutPage(t, loginConfig(), onRedis(server)), newRig(t, loginConfig(), onRedis(server))
	serving.logIn(6, "192.0.2.77", "sesame@example.com", "wrong")
	q := operator.await("sesame@example.com", "refused").Budgets[0].query()
	operator.logIn(1, "192.0.2.77", "sesame@example.com", "wrong")
	q.Note = "Asked by Sesame@example.com, from 192.0.2.77."
	if b := operator.act("block", q.lasting(60)); b.Ban.Note != "Asked by [caller], from [caller]." {
		t.Errorf("note: %q", b.Ban.Note)
	}
	redistest.Eventually(t, "the refusal's entry", func() bool { return len(must(server.Do("KEYS", "*refusal*").StringSlice())) > 0 })

	for _, key := range must(server.Do("KEYS", "*").StringSlice()) {
		read := map[string]string{"string": "GET", "hash": "HGETALL"}[must(server.Do("TYPE", key).Text())]
		content := server.Do(read, key).String()
		if all := strings.ToLower(key + content); strings.Contains(all, "sesame") || strings.Contains(all, "192.0.2") {
			t.Errorf("%s holds %q", key, content)
		}
		if ttl := must(server.Do("PTTL", key).Int64()); ttl == -1 {
			t.Errorf("%s never expires", key)
		}
	}
}

func TestARefusalIsFoundBehindAnotherCallersFlood(t *testing.T) {
	cfg := routed(policy("api", 1, core.List(core.User(), core.Header("X-Api-Key"))))
	inMemoryAndOnRedis(t, cfg, func(t *testing.T, serving, operator *rig) {
		serving.send(5000, "/api", "User", "scraper", "X-Api-Key", "a")
		serving.send(2, "/api", "User", "ann", "X-Api-Key", "sk_sesame")
		for _, text := range []string{"ann", "sk_sesame"} {
			if b := operator.await(text, "refused").Budgets[0]; b.Refused.Reason != "limit_reached" || !b.Key[1].Masked || b.Remedy != "reset" {
				t.Errorf("%q: %+v", text, b)
			}
		}
		if strings.Contains(operator.seen.String(), "sesame") {
			t.Error("an answer has the API key")
		}
	})
}

func TestASearchTriesTheTextAsEachInput(t *testing.T) {
	r := newRig(t, routed(policy("api", 5, core.Expr{}), policy("partner", 5, core.Header("Authorization")),
		policy("pair", 5, core.List(core.IP(), core.User())), policy("jobs", 5, core.IP()), policy("all", 1, core.Everyone())))
	r.send(1, "/api", "User", "Ann Smith")
	r.send(1, "/api")
	r.send(1, "/partner", "Authorization", "Bearer sk_1")
	must(r.engine.Limiter("jobs")).Try(t.Context(), "nightly", 1)
	for text, want := range map[string][]string{
		"Ann Smith": {"api passing"},
		"nobody":    {"api not_seen", "partner not_seen"},
		"192.0.2.1": {"api passing", "jobs not_seen"},
		"sk_1":      {"partner passing", "partner not_seen"},
		"nightly":   {"jobs passing"},
	} {
		var got []string
		for _, b := range r.search(text).Budgets {
			got = append(got, b.Policy+" "+b.Verdict.Status)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	r.send(1, "/all")
	if v := r.search("Ann Smith").Verdict; v.Status != "refused" || v.Policy != "all" {
		t.Errorf("with the shared budget used up: %+v", v)
	}
}

func TestASearchSaysHowManyItLeftOut(t *testing.T) {
	r := newRig(t, routed(policy("api", 0, core.List(core.IP(), core.User()))))
	for i := range 130 {
		r.send(1, "/api", "User", fmt.Sprint("user", i))
	}
	if found := r.search("192.0.2.1"); len(found.Budgets) != 100 || found.More != 30 {
		t.Errorf("got %d budgets and %d more", len(found.Budgets), found.More)
	}
}
