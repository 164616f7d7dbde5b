package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/driftgate/driftgate/internal/userfile"
)

// tlsSettings are a TLS client's. Keys with dots bring them in parts, so they are checked once all is read.
type tlsSettings struct {
	at               node
	on, insecure     bool
	authorities      *x509.CertPool
	certificate, key []byte
	serverName       string
}

// read takes true, false or keys.
func (t *tlsSettings) read(n node) error {
	if t.at, t.on = n, true; n.Kind == yaml.ScalarNode && !n.null() {
		return boolean(&t.on)(n)
	}
	return keys{
		"ca_file":   scalar(&t.authorities, readAuthorities),
		"cert_file": scalar(&t.certificate, userfile.Text), "key_file": scalar(&t.key, userfile.Text),
		"server_name": text(&t.serverName), "insecure_skip_verify": boolean(&t.insecure),
	}.read(n)
}

// config is nil if TLS is not asked for.
func (t *tlsSettings) config() (*tls.Config, error) {
	if !t.on {
		return nil, nil
	}
	config := &tls.Config{RootCAs: t.authorities, ServerName: t.serverName, InsecureSkipVerify: t.insecure}
	if t.certificate != nil || t.key != nil {
		pair, err := tls.X509KeyPair(t.certificate, t.key)
		if err != nil {
			return nil, t.at.errorf("cert_file and key_file must be a certificate and its key, in PEM form and with no passphrase: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readAuthorities(path string) (*x509.CertPool, error) {
	data, err := userfile.Text(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(data) {
		err = errors.New("the file has no certificate in PEM form")
	}
	return pool, err
}
