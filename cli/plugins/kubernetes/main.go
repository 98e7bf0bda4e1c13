// The Kubernetes provider for machines that cannot reach Pulumi's plugin downloads.
//
// The provider's own command embeds generated files that its Go module lacks. They serve code
// generation and `pulumi import`, neither of which a deployment needs.
package main

import (
	"fmt"
	"os"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	// Set-up asks this to tell a sound build from a damaged one.
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println(version.Version)
		return
	}
	provider.Serve("kubernetes", version.Version, []byte(`{"name":"kubernetes"}`), nil)
}
