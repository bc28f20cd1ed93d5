package k8s

import (
	"testing"

	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/resource"
)

func TestBuiltInKindsWriteBackWhatTheyRead(t *testing.T) {
	const text = `{"metadata":{"creationTimestamp":"2026-01-01T00:00:00Z","name":"web"},"spec":{"containers":[{` +
		`"livenessProbe":{"httpGet":{"port":"http"},"newer":1},"readinessProbe":{"tcpSocket":{"port":80}},` +
		`"resources":{"limits":{"cpu":"1000m"}}}],"volumes":[{"emptyDir":{},"name":"v"}]}}`
	var pod corev1.Pod
	if err := (codec.Decoder{}).Unmarshal(text, &pod); err != nil {
		t.Fatal(err)
	}
	if written, err := codec.Marshal(pod); err != nil || written != text {
		t.Errorf("got %s (%v)", written, err)
	}
}

func TestAServiceSendsOnlyWhatIsSet(t *testing.T) {
	written, err := codec.Marshal(corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	if want := `{"spec":{"ports":[{"port":80}]}}`; err != nil || written != want {
		t.Errorf("got %s (%v), want %s", written, err, want)
	}
}

func TestQuantitiesAreReadInEveryNotation(t *testing.T) {
	for text, want := range map[string]float64{`"250m"`: 0.25, `"1.5Gi"`: 3 << 29, `"2k"`: 2000, `"1E"`: 1e18, `"1e3"`: 1000, `0.5`: 0.5} {
		var quantity resource.Quantity
		if err := (codec.Decoder{}).Unmarshal(text, &quantity); err != nil {
			t.Fatal(err)
		}
		if got, err := quantity.Float64(); err != nil || got != want {
			t.Errorf("%s: got %v (%v), want %v", text, got, err, want)
		}
	}
	for _, wrong := range []resource.Quantity{"", "1GB", "Inf", "0x10p0"} {
		if got, err := wrong.Float64(); err == nil {
			t.Errorf("%q gave %v", wrong, got)
		}
	}
}
