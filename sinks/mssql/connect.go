package mssql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"time"
)

const connectTimeout = 30 * time.Second

// impatient gives up on a server that takes the connection and never answers. The driver heeds no
// context during its handshake, and its own connection timeout would also end every long statement.
type impatient struct{ driver.Connector }

// givenUp is the key of a context that ends only if the sign-in does not.
type givenUp struct{}

func (i impatient) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	abandoned, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abandon)()
	conn, err := i.Connector.Connect(context.WithValue(ctx, givenUp{}, abandoned))
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("the server did not answer: %w", ctx.Err())
	}
	return conn, err
}

// dialer closes the connections that impatient gives up on.
type dialer struct{ net.Dialer }

func (d *dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.Dialer.DialContext(ctx, network, address)
	if abandoned, ok := ctx.Value(givenUp{}).(context.Context); ok && err == nil {
		context.AfterFunc(abandoned, func() { _ = conn.Close() }) // the handshake then fails
	}
	return conn, err
}
