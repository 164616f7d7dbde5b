package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/driftgate/driftgate/internal/userfile"
)

// tlsSettings takes true, false, or the keys of a TLS client. It leaves nil for false.
func tlsSettings(into **tls.Config) reader {
	return func(n node) error {
		settings := &tls.Config{MinVersion: tls.VersionTLS12}
		if *into = nil; n.Kind == yaml.ScalarNode && !n.null() {
			var on bool
			err := boolean(&on)(n)
			if on {
				*into = settings
			}
			return err
		}
		var certificate, key []byte
		err := keys{
			"ca_file":   scalar(&settings.RootCAs, readAuthorities),
			"cert_file": scalar(&certificate, userfile.Text), "key_file": scalar(&key, userfile.Text),
			"server_name": text(&settings.ServerName), "insecure_skip_verify": boolean(&settings.InsecureSkipVerify),
		}.read(n)
		if *into = settings; err != nil || (certificate == nil && key == nil) {
			return err
		}
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return n.errorf("cert_file and key_file must be a certificate and its key, in PEM form and with no passphrase: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
		return nil
	}
}

func readAuthorities(path string) (*x509.CertPool, error) {
	data, err := userfile.Text(path)
	pool := x509.NewCertPool()
	if err == nil && !pool.AppendCertsFromPEM(data) {
		err = errors.New("the file has no certificate in PEM form")
	}
	return pool, err
}
