//go:build gateways

package gateways_test

import (
	"errors"
	"net"
	"os"
	"testing"

	"github.com/sursa-go/sursa/internal/expect"
)

// startResolver returns the address of a name server that answers nothing, and fails the test if it is asked anything.
// Squid must have one, and takes no port for it. So the gateway's port picks an address on loopback that nobody else uses.
func startResolver(t *testing.T, gatewayPort int) net.IP {
	address := net.IPv4(127, 53, byte(gatewayPort>>8&0xff), byte(gatewayPort&0xff))
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{IP: address, Port: 53})
	if errors.Is(err, os.ErrPermission) {
		t.Log("only root may listen on port 53, so this run does not check that Squid looks up no name")
		return address
	}
	expect.NoError(t, err)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		query := make([]byte, 512)
		if n, err := socket.Read(query); err == nil {
			t.Errorf("the gateway looked up a name: %q", query[:n])
		}
	}()
	t.Cleanup(func() {
		expect.NoError(t, socket.Close())
		<-closed
	})
	return address
}
