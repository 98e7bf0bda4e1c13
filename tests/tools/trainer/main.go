// Reads a TrainJob and its ClusterTrainingRuntime as JSON, and prints the objects that Trainer makes of them.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	trainer "github.com/kubeflow/trainer/v2/pkg/apis/trainer/v1alpha1"
	"github.com/kubeflow/trainer/v2/pkg/runtime/core"
	fakes "github.com/kubeflow/trainer/v2/pkg/util/testing"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var given struct {
		Job     trainer.TrainJob
		Runtime trainer.ClusterTrainingRuntime
	}
	check(json.NewDecoder(os.Stdin).Decode(&given))
	// Kustomize gives it a namespace, which an API server would drop.
	given.Runtime.Namespace = ""
	ctx, builder := context.Background(), fakes.NewClientBuilder().WithObjects(&given.Runtime)
	runtimes, err := core.New(ctx, builder.Build(), fakes.AsIndex(builder), nil)
	check(err)
	made, err := runtimes[core.ClusterTrainingRuntimeGroupKind].NewObjects(ctx, &given.Job)
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(made))
}
