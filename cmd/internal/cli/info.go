package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mca/mca/framework/app"
)

func infoCommand() *cobra.Command {
	flags := paramFlags{everyPlugin: true}
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "info [FRAMEWORK [COMPONENT]]",
		Short: "Show frameworks, components and parameters",
		Long: `Show frameworks, components and parameters.

By itself it lists the parameters that most users want, and any that are set.
With a framework, a component or --all, it lists each one with its help.`,
		Example: "  mca info btl shm\n  mca info --json --param-file site.conf",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := flags.loadOwn()
			if err != nil {
				return err
			}
			r, err := app.NewInfo(cmd.Context(), g.registry, g.Settings, args...)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), r)
			}
			inFull := all || len(args) > 0
			if err = r.Print(cmd.OutOrStdout(), inFull); err == nil && !inFull {
				fmt.Fprintln(cmd.OutOrStdout(), "\nmca info --all shows every parameter, with its help.")
			}
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show every parameter, with its help")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every parameter")
	return cmd
}

func writeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
