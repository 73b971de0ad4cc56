// Package explain is the verb that says what a policy file does: to one request, or as a whole.
package explain

import (
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/scenario"
)

type requestFlags struct {
	ip, user, body  string
	claims, headers []string
}

// Command returns the verb.
func Command() *cobra.Command {
	var flags requestFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   `explain PATH ["METHOD /path"]`,
		Short: "Say which routes, policies, tiers and keys apply to a request, and why",
		Long: `Put a request to the real engine, without counting it, and show the routes that
match, those that are replaced, and each policy's tier, limit and key.

With no request, describe the whole file in plain words.`,
		Example: `  penstock explain shop.hcl
  penstock explain shop.hcl "GET /api/items?page=2" --user ann --claim plan=premium
  penstock explain shop.hcl "POST /auth/login" --body '{"email": "ann@example.com"}'
  penstock explain shop.hcl /api/items --ip 10.0.0.2 -H "X-Forwarded-For: 203.0.113.9"`,
		Args:              terminal.Args("PATH", "[METHOD]", "[/path]"),
		ValidArgsFunction: terminal.CompletePaths,
		RunE: func(cmd *cobra.Command, args []string) error {
			line := strings.Join(args[1:], " ")
			request, err := flags.request(line, len(args) > 1)
			if err != nil {
				return err
			}
			engine, err := dsl.Open(args[0], core.InMemory(), core.WithLogger(slog.New(slog.DiscardHandler)))
			if err != nil {
				return err
			}
			defer engine.Close()
			file, err := describeFile(engine)
			if err != nil {
				return err
			}
			var report interface{ print(io.Writer) error } = file
			if request != nil {
				report = describeRequest(engine, file, request)
			}
			if asJSON {
				return terminal.JSON(cmd.OutOrStdout(), report)
			}
			return report.print(cmd.OutOrStdout())
		},
	}
	set := cmd.Flags()
	set.StringVar(&flags.ip, "ip", "", "the `address` of the socket's peer (default 192.0.2.1)")
	set.StringVar(&flags.user, "user", "", "the `name` that authentication found")
	set.StringArrayVar(&flags.claims, "claim", nil, "a claim, as `name=value`; repeat a name for a list")
	set.StringArrayVarP(&flags.headers, "header", "H", nil, "a header, as `\"Name: value\"`; may be repeated")
	set.StringVar(&flags.body, "body", "", "the body's `text`: JSON if it starts with a bracket, else a form, unless a Content-Type is given")
	set.BoolVar(&asJSON, "json", false, "print the report as JSON")
	return cmd
}

// request returns nil if none is given.
func (f *requestFlags) request(line string, given bool) (*scenario.Request, error) {
	if !given {
		if f.ip+f.user+f.body != "" || len(f.claims)+len(f.headers) > 0 {
			return nil, terminal.Usagef(`these flags describe a request: add one after PATH, such as "GET /api/items"`)
		}
		return nil, nil
	}
	r, err := scenario.NewRequest(line)
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	if f.ip != "" {
		if err := r.SetPeer(f.ip); err != nil {
			return nil, terminal.Usagef("--ip: %w", err)
		}
	}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok || !httpguts.ValidHeaderFieldName(name) {
			return nil, terminal.Usagef(`--header: write %q as "Name: value"`, header)
		}
		r.Headers.Add(name, strings.TrimSpace(value))
	}
	r.Content = []byte(f.body)
	if f.body != "" && r.Headers["Content-Type"] == nil {
		r.Headers.Set("Content-Type", "application/x-www-form-urlencoded")
		if strings.IndexAny(strings.TrimSpace(f.body), "{[") == 0 {
			r.Headers.Set("Content-Type", "application/json")
		}
	}
	r.Caller.User = f.user
	r.Caller.Claims, err = parseClaims(f.claims)
	return r, err
}

func parseClaims(pairs []string) (map[string]any, error) {
	claims, lists := make(map[string]any), make(map[string][]string)
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, terminal.Usagef("--claim: write %q as name=value", pair)
		}
		claims[name], lists[name] = value, append(lists[name], value)
		if len(lists[name]) > 1 {
			claims[name] = lists[name]
		}
	}
	return claims, nil
}
