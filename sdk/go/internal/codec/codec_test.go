package codec

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strconv"
	"testing"
	"time"
)

type identity struct {
	Name string `json:"name,omitzero"`
}

type Note struct {
	Text string `json:"text,omitempty"`
}

type sample struct {
	identity
	*Note
	Count    int64             `json:"count,omitzero"`
	Small    *int32            `json:"small"`
	Ratio    float64           `json:"ratio,omitempty"`
	Quoted   int64             `json:"quoted,string,omitzero"`
	Bytes    []byte            `json:"bytes,omitzero"`
	Items    []sample          `json:"items,omitzero"`
	Labels   map[string]string `json:"labels,omitzero"`
	ByNumber map[int]bool      `json:"byNumber,omitempty"`
	Address  netip.Addr        `json:"address,omitzero"`
	When     time.Time         `json:"when,omitzero"`
	Loose    any               `json:"loose"`
	Hidden   string            `json:"-"`
	Extra    Extra             `json:"-"`
}

func roundTrip[T any](t *testing.T, text string) {
	t.Helper()
	var value T
	if err := (Decoder{}).Unmarshal(text, &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if written, err := Marshal(value); err != nil || written != text {
		t.Errorf("read %s\nwrote %s (%v)", text, written, err)
	}
}

func TestWhatIsReadIsWrittenBack(t *testing.T) {
	for _, text := range []string{
		`{"count":9007199254740993,"loose":[9007199254740993,18446744073709551616,1.0,1e3,null]}`,
		`{"future":{"big":9007199254740993},"items":[{"name":"a","newer":true}]}`,
		`{"count":0,"items":[],"labels":{},"name":"","small":0}`,
		`{"address":"10.0.0.1","byNumber":{"7":true},"bytes":"AAE=","quoted":"12","text":"x","when":"2026-01-01T00:00:00Z"}`,
	} {
		roundTrip[sample](t, text)
		roundTrip[map[string]any](t, text)
	}
}

func TestUnsetFieldsAreLeftOut(t *testing.T) {
	type status struct {
		Replicas int `json:"replicas"`
	}
	written, err := Marshal(struct {
		Sample  sample         `json:"sample"`
		Status  status         `json:"status,omitempty"`
		Always  int            `json:"always"`
		Nothing []string       `json:"nothing"`
		Patch   map[string]any `json:"patch"`
	}{Sample: sample{Hidden: "x"}, Patch: map[string]any{"gone": nil}})

	if want := `{"always":0,"patch":{"gone":null},"sample":{}}`; err != nil || written != want {
		t.Errorf("got %s (%v), want %s", written, err, want)
	}
}

func TestAFieldThatIsSetWinsOverItsZeroThatWasRead(t *testing.T) {
	var value sample
	if err := (Decoder{}).Unmarshal(`{"count":0}`, &value); err != nil {
		t.Fatal(err)
	}
	value.Count = 2
	if written, _ := Marshal(value); written != `{"count":2}` {
		t.Error(written)
	}
}

func TestAMisfitNamesItsFieldAndNoText(t *testing.T) {
	for text, want := range map[string]string{
		`{"items":[{},{"count":"secret"}]}`: "items[1].count: expected an integer, found a string",
		`{"small":4294967296}`:              "small: 4294967296 does not fit int32",
		`{"count":1.5,"name":1,"ratio":[]}`: "count: 1.5 does not fit int64",
		`{"labels":{"b":2,"a":true}}`:       "labels.a: expected a string, found a boolean",
		`[]`:                                "expected an object, found a list",
		`{} {}`:                             "not JSON: more follows the first value",
	} {
		if err := (Decoder{}).Unmarshal(text, &sample{}); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestStrictRefusesAnUnknownField(t *testing.T) {
	err := Decoder{Strict: true}.Unmarshal(`{"nmae":"x"}`, &identity{})
	if want := "nmae: unknown field; expected one of name"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestWhatJSONCannotHoldIsAnError(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, value := range []any{cycle, math.NaN(), sample{Loose: make(chan int)}, map[bool]int{true: 1}} {
		if written, err := Marshal(value); err == nil {
			t.Errorf("a %T was written as %s", value, written)
		}
	}
}

func randomSample(random *rand.Rand, depth int) sample {
	var made sample
	word := func() string { return strconv.Itoa(random.IntN(100)) + "\"é<\n" }
	for _, set := range []func(){
		func() { made.Name = word() },
		func() { made.Note = &Note{word()} },
		func() { made.Count = int64(random.Uint64()) },
		func() { made.Small = new(random.Int32N(2)) },
		func() { made.Ratio = random.NormFloat64() * math.Pow10(random.IntN(60)-30) },
		func() { made.Quoted = random.Int64() },
		func() { made.Bytes = []byte(word()) },
		func() { made.Labels = map[string]string{word(): word()} },
		func() { made.When = time.Unix(random.Int64N(1<<32), 0).UTC() },
		func() {
			for range depth {
				made.Items = append(made.Items, randomSample(random, depth-1))
			}
		},
	} {
		if random.IntN(2) == 0 {
			set()
		}
	}
	return made
}

func TestItAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		value := randomSample(random, 2)
		ours, err := Marshal(value)
		theirs, theirErr := json.Marshal(value)
		if err != nil || theirErr != nil {
			t.Fatal(err, theirErr)
		}
		var readByThem, readByUs sample
		theirErr, err = json.Unmarshal([]byte(ours), &readByThem), Decoder{}.Unmarshal(string(theirs), &readByUs)
		if err != nil || theirErr != nil || !reflect.DeepEqual(readByThem, value) || !reflect.DeepEqual(readByUs, value) {
			t.Fatalf("ours %s (%v)\ntheirs %s (%v)", ours, err, theirs, theirErr)
		}
	}
}
