package gateway

import (
	"context"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

func TestMistakesAreNamedAndShowNoSecret(t *testing.T) {
	const upstream, tokens = "--upstream 127.0.0.1:1 ", "--jwt-issuer shop --jwt-audience api "
	for _, c := range []struct {
		args, env, policies string
		exit                int
		want                string
	}{
		{args: "", exit: 2, want: "name a service"},
		{args: "--upstream ftp://files", exit: 2, want: "write it as http://host:port"},
		{args: "--upstream /api", exit: 2, want: "write it as http://host:port"},
		{args: "--upstream /api=http://a/v2", exit: 2, want: "own path and query"},
		{args: "--upstream http://a?key=hunter2", exit: 2, want: "own path and query"},
		{args: "--upstream /u/:id=http://a", exit: 2, want: "no parameter or wildcard"},
		{args: "--upstream /api=http://a --upstream /api/=http://b", exit: 2, want: "same prefix"},
		{args: "--upstream http://ann:hunter2@a", exit: 2, want: "no user name or password"},
		{args: upstream + "--listen http://127.0.0.1", exit: 2, want: "write it as :8080"},
		{args: upstream + "--redis redis://:hunter2@127.0.0.1:1", exit: 2, want: redisURLVariable},
		{args: upstream + "--redis=", exit: 2, want: "--redis is empty"},
		{args: upstream + "--redis-namespace shop", exit: 2, want: "need --redis"},
		{args: upstream + "--drain-timeout 0s", exit: 2, want: "above zero"},
		{args: upstream + "--tls-cert cert.pem", exit: 2, want: "go together"},
		{args: upstream + tokens, exit: 2, want: "needs their keys"},
		{args: upstream, env: jwtSecretVariable + "=hunter2", exit: 2, want: "--jwt-issuer and --jwt-audience"},
		{args: upstream + tokens + "--jwks-url http://127.0.0.1:1 --jwt-algorithm HS256", exit: 2, want: "choose from RS256"},
		{args: upstream + tokens + "--jwt-algorithm none", env: jwtSecretVariable + "=hunter2", exit: 2, want: "choose from HS256"},
		{args: upstream + tokens, env: jwtSecretVariable + "=hunter2", exit: 1, want: "at least 32"},
		{args: upstream + tokens, env: jwtSecretVariable + "=", exit: 1, want: jwtSecretVariable + " is empty"},
		{args: upstream + tokens + "--jwt-secret-file hunter2", exit: 1, want: "--jwt-secret-file: "},
		{args: upstream + "--admin-listen 127.0.0.1:0", env: adminTokenVariable + "=hunter2", exit: 1, want: "at least 16"},
		{args: upstream, env: redisURLVariable + "=redis://:hunter2/x@127.0.0.1:1", exit: 1, want: "bad Redis URL"},
		{args: upstream, policies: perHour(1, `key = claim("org")`), exit: 1, want: "the gateway verifies no tokens"},
		{args: upstream, policies: strings.Replace(perHour(1), "1h", "7d", 1), exit: 1, want: "Give the gateway --redis"},
		{args: upstream, policies: perHour(1, "windw = 1"), exit: 1, want: "policies.hcl:6"},
		{args: upstream + "--identity-url http://ann:hunter2@127.0.0.1:1", exit: 2, want: "--identity-url: write it as"},
		{args: upstream + "--identity-ttl 1m", exit: 2, want: "need --identity-url"},
		{args: upstream + "--identity-url http://127.0.0.1:1 --identity-header Key:hunter2", exit: 2, want: "name alone"},
		{args: upstream + "--settle-llm=", exit: 2, want: "--settle-llm is empty"},
		{args: upstream + "--settle-llm api", exit: 1, want: "no policy of that name with an estimate"},
		{args: upstream + "--events .", exit: 1, want: "--events: open ."},
		{args: upstream + "--log-json", exit: 0, want: `"msg":"penstock: serving callers"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.env, "="); ok {
				t.Setenv(name, value)
			}
			if c.policies == "" {
				c.policies = perHour(1)
			}
			ctx, stop := context.WithCancel(t.Context())
			stop() // a gateway that does start ends at once
			cmd, output := Command(), new(logBuffer)
			cmd.SetContext(ctx)
			cmd.SetErr(output)
			cmd.SetArgs(append([]string{writeFile(t, "policies.hcl", c.policies), "--listen", "127.0.0.1:0"}, strings.Fields(c.args)...))
			exit := terminal.Run(cmd)
			if exit != c.exit || !strings.Contains(output.String(), c.want) || strings.Contains(output.String(), "hunter2") {
				t.Errorf("%s %s: exit %d, want %d:\n%s", c.env, c.args, exit, c.exit, output)
			}
		})
	}
}
