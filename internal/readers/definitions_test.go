package readers

import (
	"fmt"
	"testing"

	"github.com/driftgate/driftgate/schema"
)

func TestReadersFromTheTextOfViews(t *testing.T) {
	view := func(name, sql, feeds string) Definition {
		return Definition{View: schema.Name{Table: name}, SQL: sql, Feeds: feeds}
	}
	views := []Definition{
		view("top", "SELECT max(total) FROM sums", ""),
		view("summing", "SELECT sum(Amount) AS total FROM `Order Lines`", "sums"),
		view("whole", `SELECT o.* FROM "order lines" o`, ""),
		view("counted", "SELECT count( * ) FROM [order lines] WHERE note_2 > ''", ""),
		view("elsewhere", "SELECT amount, note FROM orders", ""),
	}
	got := fmt.Sprint(FromDefinitions(views, schema.Name{Table: "order lines"}, []string{"amount", "note"}))
	if want := "[[{summing  } {whole  } {top  }] [{whole  }]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
