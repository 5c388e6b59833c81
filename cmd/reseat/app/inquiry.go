package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/cmd/reseat/offline"
	"reseat.dev/reseat/cmd/reseat/report"
	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/cmd/reseat/whatif"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/watchers"
)

// inquiry is the flags that plan and explain share. Neither writes anything.
type inquiry struct {
	connection   connection
	installation installation
	policy       policySource
	tuning       tuning
	whatIf       whatif.Changes
	files        []string
	output       outputFormat

	// measuresNodes asks for metrics.k8s.io even if the policy has no use for it.
	measuresNodes bool

	namespace     string
	allNamespaces bool

	progress *terminal.Progress
}

func (p *program) newInquiry() *inquiry { return &inquiry{policy: policySource{catalog: p.catalog}} }

func (q *inquiry) addFlags(cmd *cobra.Command) {
	sets := map[string]*pflag.FlagSet{}
	for _, title := range flagGroups {
		sets[title] = pflag.NewFlagSet(title, pflag.ContinueOnError)
	}
	sets[generalFlags] = cmd.Flags()
	q.connection.addFlags(sets[connectionFlags])
	cmd.Flags().StringArrayVar(&q.files, "from", nil, `read the cluster from what kubectl get -o yaml or -o json printed; "-" is standard input; may be repeated`)
	cmd.Flags().VarP(&q.output, "output", "o", "json, yaml or wide")
	q.whatIf.AddFlags(sets[whatIfFlags])
	q.installation.addFlags(sets[controllerFlags])
	q.tuning.addFlags(sets[controllerFlags])
	q.policy.addFlags(sets[controllerFlags])
	sets[controllerFlags].Lookup("policy-config-file").Usage = "policy file (default: the controller's policy, else the built-in one)"
	sets[controllerFlags].Lookup("policy-configmap").Usage = "ConfigMap that holds the policy, as NAMESPACE/NAME"
	groupFlags(cmd, sets)
	cmd.MarkFlagsMutuallyExclusive("from", "policy-configmap")
	q.completeFlags(cmd)
}

func (q *inquiry) addNamespaceFlags(cmd *cobra.Command, one, all string) {
	cmd.Flags().StringVarP(&q.namespace, "namespace", "n", "", one)
	cmd.Flags().BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, all)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("namespace", q.completing(cluster.KindNamespace)))
}

// document is what plan or explain prints.
type document interface {
	WriteText(p *terminal.Printer, wide bool)
}

// answer reads the situation, and prints the document that ask makes of it.
func (q *inquiry) answer(cmd *cobra.Command, ask func(*report.Situation) (document, error)) error {
	q.progress = terminal.NewProgress(cmd.ErrOrStderr())
	// Deciding can't be interrupted, and has nothing to undo, so Ctrl-C need not wait for it.
	var doc document
	done := make(chan error, 1)
	go func() {
		situation, err := q.situation(cmd)
		if err == nil {
			doc, err = ask(situation)
		}
		q.progress.Clear()
		done <- err
	}()
	select {
	case <-cmd.Context().Done():
		return errors.New("interrupted")
	case err := <-done:
		if err != nil { // it may quote the cluster or a file
			return errors.New(terminal.CleanLines(err.Error()))
		}
	}
	return q.output.print(cmd.OutOrStdout(), doc)
}

func (q *inquiry) situation(cmd *cobra.Command) (*report.Situation, error) {
	if err := errors.Join(q.tuning.validate(), q.policy.validate()); err != nil {
		return nil, err
	}
	s := &report.Situation{}
	// What the controller would log is told in the document.
	ctx := klog.NewContext(cmd.Context(), klog.Logger{})
	if err := q.loadGivenPolicy(ctx, s); err != nil {
		return nil, err
	}
	var err error
	if len(q.files) > 0 {
		err = q.readFiles(cmd.InOrStdin(), s)
	} else {
		err = q.readCluster(ctx, s)
	}
	if err != nil {
		return nil, err
	}
	if err := errors.Join(q.adoptPublished(s), q.checkNamespace(s.Cluster)); err != nil {
		return nil, err
	}
	if err := q.measure(ctx, s); err != nil {
		return nil, err
	}
	s.Time, s.Source.Nodes, s.Source.Pods = time.Now(), len(s.Cluster.Nodes()), s.Cluster.Count(cluster.KindPod)
	s.WhatIf, err = q.whatIf.Apply(s.Cluster, placement.New(s.Cluster, s.Config.Scheduler, s.Config.ServerMinor), s.Time)
	return s, err
}

func (q *inquiry) checkNamespace(model *cluster.Cluster) error {
	if q.allNamespaces {
		q.namespace = "" // as with kubectl, -A wins
	}
	if q.namespace == "" || model.Namespace(q.namespace).Name != "" {
		return nil
	}
	return fmt.Errorf("there is no namespace %q%s", q.namespace, terminal.Suggest(q.namespace, namesOf(model, cluster.KindNamespace, "")))
}

// namesOf lists the objects of a kind, in one namespace or in all.
func namesOf(model *cluster.Cluster, kind cluster.Kind, namespace string) []string {
	var names []string
	for object := range model.All(kind) {
		if key := object.Key(); namespace == "" || key.Namespace == namespace {
			names = append(names, key.Name)
		}
	}
	return names
}

func (q *inquiry) readCluster(ctx context.Context, s *report.Situation) error {
	config, err := q.connection.config()
	if err != nil {
		return err
	}
	s.Source.Server = config.Host
	if q.tuning.config.ServerMinor, err = watchers.ServerMinor(ctx, config); err != nil {
		return err
	}
	if s.Cluster, err = watchers.Load(ctx, config, func(pods int) { q.progress.Sayf("Reading the cluster: %d pods so far", pods) }); err != nil {
		return err
	}
	for _, kind := range watchers.Kinds() {
		if !s.Cluster.Readable(kind.Name()) {
			s.Warnf("you may not list %s, so %s", kind.Resource(), kind.Cost())
		}
	}

	client, err := q.connection.clientset()
	if err != nil {
		return err
	}
	namespace, stray, err := q.installation.findOne(ctx, client)
	if err != nil {
		return err
	}
	if stray.Paused {
		s.Warnf("a pause was set in %s before reseat was installed in %s, which doesn't see it: run reseat pause again, or reseat resume", defaultStateNamespace(), namespace)
	}
	published, err := state.NewStore(client.CoreV1(), namespace).Read(ctx)
	return q.takeState(s, namespace, published, err)
}

func (q *inquiry) readFiles(stdin io.Reader, s *report.Situation) error {
	dump, err := q.dump(stdin)
	if err != nil {
		return err
	}
	missing, err := dump.Finish()
	if err != nil {
		return err
	}
	s.Cluster, q.tuning.config.ServerMinor = dump.Cluster, dump.ServerMinor
	for _, path := range q.files {
		s.Source.Files = append(s.Source.Files, fileName(path))
	}
	for _, kind := range missing {
		s.Warnf("the input has no %s: %s", kind.Resource(), offline.Cost(kind))
	}
	if len(missing) > 0 {
		s.Warnf("to add what is missing, pass another --from with the output of: %s", offline.Command(missing))
	}

	namespaces := slices.Sorted(maps.Keys(dump.States))
	if len(namespaces) > 1 && q.installation.namespace == "" {
		return fmt.Errorf("the input has reseat's state in several namespaces: pass --state-namespace with one of [%s]", strings.Join(namespaces, ", "))
	}
	namespace := cmp.Or(q.installation.namespace, strings.Join(namespaces, ""))
	if dump.States[namespace] == nil {
		return q.takeState(s, namespace, state.State{}, state.ErrMissing)
	}
	published, err := state.Of(dump.States[namespace])
	return q.takeState(s, namespace, published, err)
}

func (q *inquiry) dump(stdin io.Reader) (*offline.Dump, error) {
	dump := offline.New()
	for _, path := range q.files {
		q.progress.Sayf("Reading %s", fileName(path))
		if err := readInto(dump.Read, path, stdin); err != nil {
			return nil, fmt.Errorf("--from %s: %w", path, err)
		}
	}
	return dump, nil
}

func readInto(read func(io.Reader) error, path string, stdin io.Reader) error {
	if path == "-" {
		return read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	return read(file)
}

func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// outputFormat is the value of --output.
type outputFormat string

var outputFormats = []string{"json", "yaml", "wide"}

func (f *outputFormat) String() string { return string(*f) }

// Type implements pflag.Value.
func (*outputFormat) Type() string { return "format" }

// Set implements pflag.Value.
func (f *outputFormat) Set(text string) error {
	if !slices.Contains(outputFormats, text) {
		return errors.New("use json, yaml or wide")
	}
	*f = outputFormat(text)
	return nil
}

func (f *outputFormat) print(out io.Writer, doc document) error {
	switch *f {
	case "json":
		return terminal.WriteJSON(out, doc)
	case "yaml":
		return terminal.WriteYAML(out, doc)
	}
	p := terminal.NewPrinter(out, terminal.Colourful(out))
	doc.WriteText(p, *f == "wide")
	return p.Flush()
}
