// A stand-in for the three programs in csi-driver-nfs's pod, for kernels that have no NFS client.
//
// It speaks real CSI to the real kubelet. Where the real driver would mount server:share, this one binds
// the folder of that name below /csi/exports, which the tests share between their hosts.
package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const name = "nfs.csi.k8s.io"

type driver struct{ csi.UnimplementedNodeServer }

func (driver) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: option("nodeid")}, nil
}

func (driver) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (driver) NodePublishVolume(_ context.Context, request *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	export := path.Join("/csi/exports", request.VolumeContext["server"], request.VolumeContext["share"])
	err := os.MkdirAll(request.TargetPath, 0o755)
	if err == nil {
		err = syscall.Mount(export, request.TargetPath, "", syscall.MS_BIND, "")
	}
	if err == nil && slices.Contains(request.VolumeCapability.GetMount().GetMountFlags(), "ro") {
		err = syscall.Mount("", request.TargetPath, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, "")
	}
	return &csi.NodePublishVolumeResponse{}, err
}

func (driver) NodeUnpublishVolume(_ context.Context, request *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	// The kubelet asks again after a failure, when nothing may be mounted any more.
	_ = syscall.Unmount(request.TargetPath, 0)
	if err := os.Remove(request.TargetPath); !os.IsNotExist(err) {
		return &csi.NodeUnpublishVolumeResponse{}, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, nil
}

type registrar struct {
	registration.UnimplementedRegistrationServer
}

func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	endpoint := option("kubelet-registration-path")
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: name, Endpoint: endpoint, SupportedVersions: []string{"1.0.0"}}, nil
}

func (registrar) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func option(key string) string {
	for _, argument := range os.Args {
		if value, found := strings.CutPrefix(argument, "--"+key+"="); found {
			return value
		}
	}
	return ""
}

func serve(server *grpc.Server, socket string) {
	_ = os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err == nil {
		err = server.Serve(listener)
	}
	log.Fatal(err)
}

func await(socket string) {
	for {
		if connection, err := net.Dial("unix", socket); err == nil {
			connection.Close()
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func main() {
	server := grpc.NewServer()
	if endpoint := option("endpoint"); endpoint != "" {
		csi.RegisterNodeServer(server, driver{})
		serve(server, strings.TrimPrefix(endpoint, "unix://"))
	}
	if option("kubelet-registration-path") != "" {
		// The kubelet calls the driver at once, and does not try again if that fails.
		await(option("csi-address"))
		registration.RegisterRegistrationServer(server, registrar{})
		go serve(server, "/registration/"+name+"-reg.sock")
	}
	log.Fatal(http.ListenAndServe(option("http-endpoint"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
}
