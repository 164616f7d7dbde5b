package state

// Database is where a change stream's source table lives. It is zero for records that do not say, and in what was
// stored before sources were told apart by it.
type Database struct {
	// Connector is Debezium's topic prefix, which tells the databases of one name on different servers apart.
	Connector string `json:"connector,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Known reports whether anything is known of the database.
func (d Database) Known() bool { return d != Database{} }

// Differs reports whether two databases are both known, and are not the same.
func (d Database) Differs(other Database) bool { return d.Known() && other.Known() && d != other }
