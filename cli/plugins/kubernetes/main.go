// The Kubernetes provider for machines that cannot reach Pulumi's plugin downloads.
//
// The provider's own command embeds generated files that its Go module lacks. They serve code
// generation and `pulumi import`, neither of which a deployment needs.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	provider.Serve("kubernetes", version.Version, []byte(`{"name":"kubernetes"}`), nil)
}
