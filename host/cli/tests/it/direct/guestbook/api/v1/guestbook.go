package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Greeting string `json:"greeting,omitempty"`
		Secret   string `json:"secret,omitempty"`
	} `json:"spec"`
	Status Status `json:"status,omitzero"`
}

type Status struct {
	Tour string `json:"tour,omitempty"`
}

type GuestbookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Guestbook `json:"items"`
}

func (l *GuestbookList) DeepCopyObject() runtime.Object {
	out := GuestbookList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopyObject().(*Guestbook))
	}
	return &out
}

func (*Guestbook) Hub() {}

func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "webapp.test.tholepin.dev", Version: "v1"}
	scheme.AddKnownTypes(version, &Guestbook{}, &GuestbookList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

func (g *Guestbook) DeepCopyObject() runtime.Object {
	out := *g
	g.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}
