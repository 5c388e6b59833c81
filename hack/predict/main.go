// Command predict lets the conformance test in e2e/conformance, which can't import
// the product, ask for predictions. It reads one JSON request after another from
// standard input, and answers each question with a line on standard output.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/placement"
)

// request adds an object to the model or, with Ask, asks where that pod would land.
type request struct {
	Kind   cluster.Kind
	Object json.RawMessage
	Ask    bool
}

type answer struct {
	// Best are the nodes with the highest total among those that fit.
	Fitting, Winners, Best []string
	Sampled                bool
	Hold                   string
	Scores                 map[string]string
}

var shrinkers = map[cluster.Kind]func([]byte) (cluster.Object, error){
	cluster.KindPod:              decoding[corev1.Pod](cluster.ShrinkPod),
	cluster.KindNode:             decoding[corev1.Node](cluster.ShrinkNode),
	cluster.KindNamespace:        decoding[corev1.Namespace](cluster.ShrinkNamespace),
	cluster.KindService:          decoding[corev1.Service](cluster.ShrinkService),
	cluster.KindReplicaSet:       decoding[appsv1.ReplicaSet](cluster.ShrinkReplicaSet),
	cluster.KindStatefulSet:      decoding[appsv1.StatefulSet](cluster.ShrinkStatefulSet),
	cluster.KindClaim:            decoding[corev1.PersistentVolumeClaim](cluster.ShrinkClaim),
	cluster.KindPersistentVolume: decoding[corev1.PersistentVolume](cluster.ShrinkPersistentVolume),
	cluster.KindStorageClass:     decoding[storagev1.StorageClass](cluster.ShrinkStorageClass),
	cluster.KindCSINode:          decoding[storagev1.CSINode](cluster.ShrinkCSINode),
	cluster.KindCSIDriver:        decoding[storagev1.CSIDriver](cluster.ShrinkCSIDriver),
	cluster.KindStorageCapacity:  decoding[storagev1.CSIStorageCapacity](cluster.ShrinkStorageCapacity),
	cluster.KindVolumeAttachment: decoding[storagev1.VolumeAttachment](cluster.ShrinkVolumeAttachment),
}

func decoding[T any, S cluster.Object](shrink func(*T) S) func([]byte) (cluster.Object, error) {
	return func(data []byte) (cluster.Object, error) {
		var object T
		if err := json.Unmarshal(data, &object); err != nil {
			return nil, err
		}
		return shrink(&object), nil
	}
}

func main() {
	configFile := flag.String("scheduler-config", "", "the scheduler's KubeSchedulerConfiguration")
	minor := flag.Int("minor", 0, "the server's minor version")
	flag.Parse()
	if err := serve(*configFile, *minor); err != nil {
		fmt.Fprintln(os.Stderr, "predict:", err)
		os.Exit(1)
	}
}

func serve(configFile string, minor int) error {
	data, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	config, warnings, err := placement.ParseConfig(data)
	if err != nil {
		return err
	}
	if len(warnings) > 0 {
		return errors.New(warnings[0]) // naming every node would prove nothing
	}
	model := cluster.New()
	predictor := placement.New(model, config, minor)
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		r, object, err := read(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if pod, ok := object.(*cluster.Pod); !ok || !r.Ask {
			model.Put(object)
		} else if err := out.Encode(answerOf(predictor.Predict(pod.PodClass, placement.Options{Explain: true}))); err != nil {
			return err
		}
	}
}

func read(in *json.Decoder) (r request, object cluster.Object, err error) {
	if err := in.Decode(&r); err != nil {
		return r, nil, err
	}
	shrink := shrinkers[r.Kind]
	if shrink == nil {
		return r, nil, fmt.Errorf("unknown kind %q", r.Kind)
	}
	object, err = shrink(r.Object)
	return r, object, err
}

func answerOf(prediction placement.Prediction) answer {
	a := answer{Sampled: prediction.Samples != nil, Scores: map[string]string{}}
	if prediction.Hold != nil {
		a.Hold = prediction.Hold.Detail
	}
	for _, node := range prediction.Winners {
		a.Winners = append(a.Winners, node.Name)
	}
	for _, verdict := range prediction.Nodes {
		if verdict.Filter != "" {
			break
		}
		a.Scores[verdict.Node.Name] = fmt.Sprint(verdict.Scores)
		if a.Fitting = append(a.Fitting, verdict.Node.Name); verdict.Total == prediction.Nodes[0].Total {
			a.Best = append(a.Best, verdict.Node.Name)
		}
	}
	return a
}
