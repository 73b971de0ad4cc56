// Command penstock checks, explains, tests and enforces rate-limit policy files.
//
// Use it to see what a file will do before it ships:
//
//	penstock check limits.hcl                    # mistakes and warnings
//	penstock explain limits.hcl "GET /api/items" # what applies to a request, and why
//	penstock test limits.hcl                     # the scenarios in limits.test.hcl
//	penstock replay limits.hcl access.log        # whom it would have refused
//	penstock diff deployed.hcl limits.hcl        # what changes, and which counts are lost
//
// Or have it enforce the file in front of a service in any language:
//
//	penstock gateway limits.hcl --upstream http://127.0.0.1:3000
//
// "penstock help" lists every verb, and docs/command.md describes them.
package main

import (
	"os"
	"runtime/debug"
	_ "time/tzdata" // calendar quotas need time zones, which small images and Windows lack

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/check"
	"github.com/penstock-go/penstock/cmd/penstock/internal/diff"
	"github.com/penstock-go/penstock/cmd/penstock/internal/explain"
	"github.com/penstock-go/penstock/cmd/penstock/internal/format"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway"
	"github.com/penstock-go/penstock/cmd/penstock/internal/replay"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
	"github.com/penstock-go/penstock/cmd/penstock/internal/test"
)

// version overrides the module's version: -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(terminal.Run(root())) }

func root() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "penstock",
		Short:   "Know what a rate-limit policy will do before it ships",
		Version: version,
		Example: `  penstock check shop.hcl
  penstock explain shop.hcl "POST /auth/login"
  penstock test shop.hcl
  penstock replay shop.hcl access.log`,
	}
	cmd.AddCommand(check.Command(), diff.Command(), format.Command(), explain.Command(), test.Command(), replay.Command(), gateway.Command())
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		cmd.Version = info.Main.Version
	}
	return cmd
}
