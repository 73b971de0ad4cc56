// Package replay is the verb that shows what a policy file would have done to logged traffic.
package replay

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/report"
	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/dsl"
)

type settings struct {
	simulate.Options
	fields        []string
	json          bool
	html, against string
}

// Command returns the replay verb.
func Command() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "replay PATH LOG...",
		Short: "Show what the policies would have done to real traffic",
		Long: `Replay access logs through the policies at PATH, on the logs' own clock.

It reports what would be allowed, delayed and refused, who is hit hardest, and
the limits that would leave 99% and 99.9% of callers untouched. For a shadow
policy, and with --against, it names who is newly refused and newly freed.

It reads the default logs of nginx, Apache, Caddy, Traefik, ingress-nginx, Envoy,
HAProxy, AWS ALB, gin and echo, and other JSON lines with --field. Logs may be
gzipped, and several are merged by time.
With "-", or a pipe and no LOG, it reads standard input.`,
		Example: `  penstock replay shop.hcl /var/log/nginx/access.log*
  penstock replay shop.hcl access.log --html report.html
  penstock replay new.hcl access.log --against old.hcl
  docker logs traefik | penstock replay shop.hcl - --json
  penstock replay shop.hcl app.jsonl --field ip=client.address --field claim.plan=plan`,
		Args: terminal.Args("PATH", "[LOG...]"),
		RunE: func(cmd *cobra.Command, args []string) error { return s.run(cmd, args[0], args[1:]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&s.json, "json", false, "print the report as JSON")
	flags.StringVar(&s.html, "html", "", "also write a page with charts to `FILE`")
	flags.BoolVar(&s.Enforce, "enforce", false, "replay shadow policies as if they were enforced")
	flags.StringVar(&s.against, "against", "", "say who is newly refused and newly freed, compared with the policies at `OLD`")
	flags.IntVar(&s.Top, "top", 5, "name up to `N` callers in each list")
	flags.DurationVar(&s.Reorder, "reorder", accesslog.DefaultReorder, "how far out of order lines may be")
	flags.StringArrayVar(&s.fields, "field", nil, "where JSON lines keep a value, as `VALUE=FIELD` (repeatable). VALUE is time, start, ip, method, path,\n"+
		"request, host, status, user, duration, duration_ms, duration_ns, header.NAME or claim.NAME")
	return cmd
}

func (s *settings) run(cmd *cobra.Command, path string, names []string) (err error) {
	s.Fields, err = accesslog.ParseFields(s.fields)
	if err != nil {
		return terminal.Usagef("--field: %w", err)
	}
	if s.Top < 0 || s.Reorder < 0 {
		return terminal.Usagef("--top and --reorder cannot be negative")
	}
	if os.Getenv("GOGC") == "" {
		// The live heap is small and bounded, so collecting less often costs little memory, and saves a sixth of the time.
		defer debug.SetGCPercent(debug.SetGCPercent(300))
	}
	in, err := openInputs(names, cmd.InOrStdin())
	if err != nil {
		return err
	}
	defer in.close()
	if err := checkPagePath(s.html); err != nil {
		return err
	}
	cfg, err := dsl.Load(path)
	if err != nil {
		return err
	}
	if s.against != "" {
		old, err := dsl.Load(s.against)
		if err != nil {
			return err
		}
		s.Against = &simulate.Baseline{Name: s.against, Config: old}
	}
	stop := showProgress(cmd.ErrOrStderr(), in)
	result, err := simulate.Run(cmd.Context(), cfg, in.logs, s.Options)
	stop()
	if err != nil {
		return err
	}
	if result.Requests == 0 {
		return nothingReadable(in, result)
	}
	// The figures come first, so that a page which cannot be written does not cost a long run.
	out := cmd.OutOrStdout()
	if s.json {
		err = terminal.JSON(out, result)
	} else {
		err = report.Text(out, result)
	}
	if err != nil || s.html == "" {
		return err
	}
	var page bytes.Buffer
	if err := report.HTML(&page, result, path, in.names()); err != nil {
		return err
	}
	return os.WriteFile(s.html, page.Bytes(), 0o666)
}

// checkPagePath keeps "--html access.log*", with the page's name forgotten, from destroying a log.
func checkPagePath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	if extension := strings.ToLower(filepath.Ext(path)); extension != ".html" && extension != ".htm" {
		return terminal.Usagef("--html would overwrite %s, which is not an .html file", path)
	}
	return nil
}

func nothingReadable(in *inputs, result *simulate.Result) error {
	names := strings.Join(in.names(), ", ")
	if result.Skipped == 0 {
		return fmt.Errorf("no requests to replay: there are no lines in %s", names)
	}
	lines := []string{"no requests to replay: no line of " + names + " could be read"}
	for _, line := range result.SkippedLines {
		lines = append(lines, fmt.Sprintf("  %s:%d: %s", line.Log, line.Number, line.Reason), "    "+line.Text)
	}
	return errors.New(strings.Join(lines, "\n"))
}
