package position

import (
	"math"
	"testing"
)

func TestTheFormatNeverChanges(t *testing.T) {
	p := Position{Micros: 0x19b5, Log: Binlog(3, 0x1_0000_0004, 5), Stream: "000000000a", Offset: 255}
	const want = "000000000019b5" + "00000003" + "000100000004" + "00000005" + "000000000a" + "0000000000ff"
	if got := p.String(); got != want || len(got) != Length {
		t.Errorf("got %s, want %s", got, want)
	}
	if MicrosOf(want) != p.Micros || StreamOf(want) != p.Stream || OffsetOf(want) != p.Offset {
		t.Error("the fields do not come back")
	}
	if made := Made(want[:StreamAt]); made != (Position{Micros: p.Micros, Log: p.Log}) {
		t.Errorf("the place comes back as %v", made)
	}
	if got := Stream("shop.orders", "id", 2); got != "f2f2f9e802" {
		t.Errorf("the stream is %s", got)
	}
	room := make([]byte, 0, Length)
	if n := testing.AllocsPerRun(10, func() { Wins(p.Append(room), room[:Length]) }); n > 0 {
		t.Errorf("building and comparing a position allocates %v times", n)
	}
}

func TestLogsSortAsTheirSourcesDo(t *testing.T) {
	const top = math.MaxUint32
	for name, logs := range map[string][]Log{
		"number": {{}, Number(1, 0), Number(1, top), Number(0xffff, 0), Number(0x10000, 0), Number(math.MaxUint64, 0)},
		"binlog": {Binlog(1, 4, 0), Binlog(1, 4, top), Binlog(1, top, 0), Binlog(1, top+1, 0), Binlog(1, 1<<60, 0),
			Binlog(2, 0, 0), Binlog(top, 0, 0)},
		"lsn": {LSN([10]byte{9: 1}, top), LSN([10]byte{9: 2}, 1), LSN([10]byte{9: 2}, 2), LSN([10]byte{6: 255}, 0),
			LSN([10]byte{5: 1}, 0), LSN([10]byte{0: 255}, 0)},
	} {
		previous := "00000000000007"
		for i, log := range logs {
			text := Position{Micros: 7, Log: log, Stream: Stream("t", "", 0)}.String()
			if text <= previous || text >= "00000000000008" {
				t.Errorf("%s %d is out of order: %s", name, i, text)
			}
			previous = text
		}
	}
}

func TestAStoredRowKnowsBothStreamsThatMetIt(t *testing.T) {
	a, b := Stream("t", "", 0), Stream("t", "", 1)
	at := func(micros int64, stream string, offset int64) string {
		return Position{Micros: micros, Stream: stream, Offset: offset}.String()
	}
	stored := at(5, a, 10)
	if Wins(at(4, b, 99), stored) || !Wins(at(6, b, 0), stored) || !Wins(at(1, a, 11), stored) || !Wins(stored, "") {
		t.Error("the wrong change wins")
	}
	from := map[string]int64{a: 20, b: 7}
	for row, want := range map[string]bool{
		"":                        false,
		stored:                    false,
		at(5, a, 20):              true,
		Lost(at(4, b, 6), stored): false,
		Lost(at(4, b, 7), stored): true,
		Won(at(6, a, 11), Won(stored, at(4, b, 7))): true,
		at(5, Stream("t", "gone", 0), 99):           false,
	} {
		if Touched(row, from) != want {
			t.Errorf("Touched(%s) is not %t", row, want)
		}
	}
}
