package main

import (
	"reflect"
	"testing"

	"example.com/greeter/api/mapv1"

	tholepin "tholepin.dev/sdk"
)

func TestAnObjectSurvivesItsType(t *testing.T) {
	type object = map[string]any
	given := object{"apiVersion": "example.com/v1", "kind": "Map", "metadata": object{"name": "m"}, "spec": object{
		"replicas": int64(0), "paused": false, "port": "http", "since": "2026-01-01T00:00:00Z", "key": "AAE=",
		"extra": "", "a-b": "1", "aB": "2", "with,comma": "3", "type": "tcp", "typeTCP": object{}, "nested": object{},
		"loose": object{"a": nil}, "zones": object{"z": []any{object{"networkId": int64(1<<53 + 1), "newer": true}}},
	}}

	typed, err := tholepin.Convert[mapv1.Map](given)
	if err != nil || typed.Spec.Type != mapv1.MapSpecTypeTCP || *typed.Spec.Zones["z"][0].NetworkID != 1<<53+1 {
		t.Fatalf("%+v (%v)", typed, err)
	}
	if back, err := tholepin.Convert[object](typed); err != nil || !reflect.DeepEqual(back, given) {
		t.Errorf("got %v (%v)", back, err)
	}
}
