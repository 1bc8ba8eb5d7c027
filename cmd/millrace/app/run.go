package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"millrace/cluster"
	"millrace/cmd/internal/flowargs"
	"millrace/pkg/flow"
	"millrace/pkg/gcpace"
	"millrace/pkg/processor"
)

const defaultDataDir = "data"

// runFlags are the settings of a node.
type runFlags struct {
	flow                flowargs.Flags
	node                cluster.Config
	server              serverFlags
	cluster             clusterFlags
	allowProblems       bool
	logFormat, logLevel string
}

func runCommand(catalog *processor.Catalog) *cobra.Command {
	r := runFlags{node: cluster.Config{Catalog: catalog}}
	cmd := &cobra.Command{
		Use:   "run [FLOW]",
		Short: "Run a node until it is interrupted",
		Long: "Runs a node. FLOW, in Millrace YAML or any NiFi format, becomes its flow if the file or the parameters have changed\n" +
			"since the last start. Each flag is also a key in --config and a MILLRACE_* variable.",
		Args: cobra.MaximumNArgs(1),
		RunE: r.run,
	}
	flags, store := cmd.Flags(), &r.node.Store
	r.flow.Register(flags)
	r.server.register(flags)
	r.cluster.register(flags)
	flags.String("config", "", "a YAML `FILE` of these settings")
	flags.StringVar(&r.node.Dir, "data", defaultDataDir, "the `DIR` for all that the node stores")
	flags.BoolVar(&r.allowProblems, "allow-problems", false, "start although parts of FLOW cannot run; data waits in front of them")
	flags.BoolVar(&r.node.Paused, "paused", false, "run no processor, so that queues can be looked at or emptied")
	flags.StringVar(&r.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&r.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.Var((*sizeFlag)(&store.ArchiveSize), "archive-size", "how much finished content to keep for replay (default 1 GB, or a tenth of the disk)")
	flags.Var((*periodFlag)(&store.ArchiveAge), "archive-age", "how long to keep it (default 12 hours)")
	flags.Var((*sizeFlag)(&store.ProvenanceSize), "provenance-size", "how much provenance to keep (default 1 GB, or a tenth of the disk)")
	flags.Var((*periodFlag)(&store.ProvenanceAge), "provenance-age", "how long to keep it (default 30 days)")
	flags.Var((*sizeFlag)(&store.Reserve), "disk-reserve", "the free space below which sources pause (default 1 GB, or a tenth of the disk)")
	return cmd
}

// startFlow is the flow that the command line gave.
type startFlow struct {
	*flow.Flow
	file, digest string
}

func (r *runFlags) run(cmd *cobra.Command, args []string) (err error) {
	if err := hideProcess(); err != nil {
		return no{fmt.Errorf("hide the node's environment from the commands that it runs: %w", err)}
	}
	if err := fillFlags(cmd.Flags()); err != nil {
		return err
	}
	if r.node.Log, err = newLog(cmd.ErrOrStderr(), r.logFormat, r.logLevel); err != nil {
		return err
	}
	if err := r.server.check(); err != nil {
		return err
	}
	if r.node.SensitiveKey, err = secret("SENSITIVE_KEY"); err != nil {
		return err
	}
	if err := r.cluster.configure(&r.node, &r.server); err != nil {
		return err
	}
	var start startFlow
	if len(args) == 1 {
		start.file = args[0]
		if start.Flow, start.digest, err = readFlow(start.file, &r.flow, r.node.Catalog); err != nil {
			return err
		}
		if found := check(start.Flow, r.node.Catalog); !found.clean() {
			if found.print(cmd.ErrOrStderr()); !r.allowProblems {
				return no{errors.New("Nothing was started. To run the rest of the flow anyway, add --allow-problems.")}
			}
		}
	}
	if err := r.serve(cmd, start); err != nil {
		return no{err}
	}
	return nil
}

// serve runs the node until it is told to stop, or fails.
func (r *runFlags) serve(cmd *cobra.Command, start startFlow) (err error) {
	gcpace.Start()
	node, err := cluster.Open(r.node)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	server, err := r.server.start(node, r.node, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	defer server.stop()

	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	go func() {
		select {
		case <-node.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := becomeReady(ctx, node, server, start, r.node.Log); err != nil && ctx.Err() == nil && !isDone(node) {
		return err
	}
	shedStartup()
	select {
	case <-ctx.Done():
		r.node.Log.Info("Stopping")
	case err = <-server.failed:
	}
	return err
}

func becomeReady(ctx context.Context, node *cluster.Node, server *server, start startFlow, log *slog.Logger) error {
	if start.Flow != nil {
		if err := node.ApplyAtStart(ctx, start.Flow, start.file, start.digest); err != nil {
			return err
		}
	}
	if err := node.Start(ctx); err != nil {
		return err
	}
	if err := server.ready(ctx); err != nil {
		return err
	}
	log.Info("Ready", "url", server.url, "flow", node.Flow().Flow.Root.Name, "revision", node.Flow().Number)
	return nil
}

func isDone(node *cluster.Node) bool {
	select {
	case <-node.Done():
		return true
	default:
		return false
	}
}
