package rows

import (
	"bytes"
	"math"
	"math/big"

	"github.com/driftgate/driftgate/schema"
)

// AppendUnscaled appends a finite Int or Decimal times 10^scale, which must be whole
// and fit, as width bytes of big-endian two's complement.
func AppendUnscaled(out []byte, v *schema.Vector, i, scale, width int) []byte {
	const int64Digits = 18
	if t := v.Type(); scale == 0 && t.Kind == schema.Int && (t.Bits < 64 || (t.Bits == 64 && !t.Unsigned)) {
		return appendSigned(out, v.Int(i), width)
	}
	var buffer [96]byte
	digits, negative := bytes.CutPrefix(v.Format(buffer[:0], i), []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	fraction = fraction[:min(len(fraction), scale)]
	digits = append(whole, fraction...)
	for range scale - len(fraction) {
		digits = append(digits, '0')
	}
	if len(digits) <= int64Digits {
		var n int64
		for _, digit := range digits {
			n = 10*n + int64(digit-'0')
		}
		if negative {
			n = -n
		}
		return appendSigned(out, n, width)
	}
	n, _ := new(big.Int).SetString(string(digits), 10) // a vector holds only digits
	if negative && n.Sign() > 0 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*width)), n)
	}
	out = append(out, make([]byte, width)...)
	n.FillBytes(out[len(out)-width:])
	return out
}

func appendSigned(out []byte, n int64, width int) []byte {
	for place := width - 1; place >= 0; place-- {
		out = append(out, byte(n>>min(8*place, 63)))
	}
	return out
}

// Ticks returns a Time, Timestamp or Instant in units of so many digits of a second, if that fits an int64. Finer digits are cut off.
func Ticks(v *schema.Vector, i, digits int) (ticks int64, fits bool) {
	seconds, nanos := v.Clock(i)
	unit := int64(math.Pow10(digits))
	return seconds*unit + int64(nanos)/(1e9/unit), seconds > math.MinInt64/unit && seconds < math.MaxInt64/unit
}
