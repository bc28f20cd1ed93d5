package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "example.com/guestbook/api/v1"
)

type Guestbook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Salutation string `json:"salutation,omitempty"`
		Secret     string `json:"secret,omitempty"`
	} `json:"spec"`
	Status v1.Status `json:"status,omitzero"`
}

func (g *Guestbook) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Guestbook)
	to.ObjectMeta, to.Spec.Greeting, to.Spec.Secret, to.Status = g.ObjectMeta, g.Spec.Salutation, g.Spec.Secret, g.Status
	return nil
}

func (g *Guestbook) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Guestbook)
	g.ObjectMeta, g.Spec.Salutation, g.Spec.Secret, g.Status = from.ObjectMeta, from.Spec.Greeting, from.Spec.Secret, from.Status
	return nil
}

func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "webapp.test.tholepin.dev", Version: "v2"}
	scheme.AddKnownTypes(version, &Guestbook{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

func (g *Guestbook) DeepCopyObject() runtime.Object {
	out := *g
	g.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}
