// Package dbt finds the models and exposures that read a table, in the manifests that dbt writes.
package dbt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/readers"
	"github.com/driftgate/driftgate/internal/textfile"
	"github.com/driftgate/driftgate/schema"
)

// manifest has the parts of a manifest.json that tell of lineage. Each map is by unique id.
type manifest struct {
	Metadata struct {
		SchemaVersion string `json:"dbt_schema_version"`
	}
	Sources, Nodes, Exposures, Groups map[string]node
	ChildMap                          map[string][]string `json:"child_map"`
}

type node struct {
	Name, Schema, Identifier, Group string
	ResourceType                    string `json:"resource_type"`
	Owner                           owner
	Meta                            meta
	Config                          struct{ Meta meta }
}

type meta struct{ Owner owner }

// owner is a name, which dbt may have as text, as a list, or as an object with a name and an address.
type owner string

func (o *owner) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	*o = owner(nameIn(value))
	return err
}

func nameIn(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case map[string]any:
		return cmp.Or(nameIn(value["name"]), nameIn(value["email"]))
	case []any:
		names := make([]string, len(value))
		for i, each := range value {
			names[i] = nameIn(each)
		}
		return strings.Join(names, ", ")
	}
	return ""
}

func readManifest(path string) (m manifest, err error) {
	data, err := textfile.Read(path)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	// Any other JSON would pass for a project in which nothing reads anything.
	if err == nil && (!strings.Contains(m.Metadata.SchemaVersion, "/manifest/") || m.ChildMap == nil) {
		err = errors.New("it is JSON, but no manifest with a child_map")
	}
	if err != nil {
		return m, fmt.Errorf("the dbt manifest %s cannot be read: %w; `dbt parse` writes one as target/manifest.json", path, err)
	}
	return m, nil
}

// readersOf returns all that is downstream of the sources for which isTable holds. Tests read nothing for anybody.
func (m manifest) readersOf(isTable func(schema.Name) bool) (found []readers.Reader) {
	var reached []string
	for _, id := range slices.Sorted(maps.Keys(m.Sources)) {
		if source := m.Sources[id]; isTable(schema.Name{Schema: source.Schema, Table: cmp.Or(source.Identifier, source.Name)}) {
			reached = append(reached, id)
		}
	}
	for i := 0; i < len(reached); i++ {
		for _, id := range m.ChildMap[reached[i]] {
			if slices.Contains(reached, id) {
				continue
			}
			reached = append(reached, id)
			if n, ok := m.Exposures[id]; ok {
				found = append(found, readers.Reader{Name: n.Name, Kind: readers.Exposure, Owner: m.ownerOf(n)})
			} else if n := m.Nodes[id]; n.ResourceType == "model" || n.ResourceType == "snapshot" {
				found = append(found, readers.Reader{Name: n.Name, Kind: readers.Model, Owner: m.ownerOf(n)})
			}
		}
	}
	return found
}

func (m manifest) ownerOf(n node) string {
	found := cmp.Or(n.Owner, n.Meta.Owner, n.Config.Meta.Owner)
	for _, group := range m.Groups {
		if group.Name == n.Group {
			found = cmp.Or(found, group.Owner)
		}
	}
	return string(found)
}
