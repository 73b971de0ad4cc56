// Package gateway is the verb that enforces a policy file in front of other services, as a reverse proxy.
package gateway

import (
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

// Command returns the verb. It serves until SIGTERM or SIGINT, or until its context ends, and then drains.
func Command() *cobra.Command {
	s := new(settings)
	cmd := &cobra.Command{
		Use:   "gateway PATH --listen ADDR --upstream [/prefix=]URL...",
		Short: "Enforce a policy file in front of services in any language",
		Long: `Enforce a policy file in front of services in any language, as a reverse proxy.

The file is reloaded when it changes. SIGHUP also rereads the certificate and the
token keys, and reopens the file of events. SIGTERM lets queued and running
requests finish, and then exits.

Secrets come from a file or from the environment: ` + jwtSecretVariable + `,
` + redisURLVariable + ` and ` + adminTokenVariable + `.`,
		Example: `  penstock gateway shop.hcl --upstream http://127.0.0.1:3000
  penstock gateway shop.hcl --listen :8080 --redis redis://cache:6379 \
    --upstream /api/orders=http://orders:8000 --upstream http://web:3000`,
		Args:                  terminal.Args("PATH"),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.path = args[0]
			if err := s.check(cmd.Flags()); err != nil {
				return terminal.Usagef("%w", err)
			}
			var logs slog.Handler = slog.NewTextHandler(cmd.ErrOrStderr(), nil)
			if s.logJSON {
				logs = slog.NewJSONHandler(cmd.ErrOrStderr(), nil)
			}
			signals := make(chan os.Signal, 4)
			signal.Notify(signals, syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
			defer signal.Stop(signals)

			g, err := open(s, slog.New(logs))
			if err != nil {
				return err
			}
			defer g.close()
			return g.serve(cmd.Context(), signals)
		},
	}
	s.declare(cmd.Flags())
	return cmd
}
