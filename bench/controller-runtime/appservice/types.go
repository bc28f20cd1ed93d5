package appservice

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	version = "v1alpha1"
	kind    = "AppService"
)

// AppService follows plugins/app-service/crd.yaml.
type AppService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              AppServiceSpec   `json:"spec,omitempty"`
	Status            AppServiceStatus `json:"status,omitempty"`
}

type AppServiceSpec struct {
	DeploymentName string `json:"deploymentName,omitempty"`
	Replicas       *int32 `json:"replicas,omitempty"`
	Image          string `json:"image,omitempty"`
}

type AppServiceStatus struct {
	AvailableReplicas  int32              `json:"availableReplicas"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

type AppServiceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AppService `json:"items"`
}

func (app *AppService) DeepCopyObject() runtime.Object {
	out := *app
	app.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	if app.Spec.Replicas != nil {
		out.Spec.Replicas = new(*app.Spec.Replicas)
	}
	out.Status.Conditions = slices.Clone(app.Status.Conditions)
	return &out
}

func (list *AppServiceList) DeepCopyObject() runtime.Object {
	out := AppServiceList{TypeMeta: list.TypeMeta, Items: make([]AppService, len(list.Items))}
	list.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range list.Items {
		out.Items[i] = *list.Items[i].DeepCopyObject().(*AppService)
	}
	return &out
}

// AddToScheme registers the types under this group.
func AddToScheme(scheme *runtime.Scheme, group string) {
	groupVersion := schema.GroupVersion{Group: group, Version: version}
	scheme.AddKnownTypes(groupVersion, &AppService{}, &AppServiceList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
}

// New gives an empty AppService. One Go type serves every group, so each value says which it belongs to.
func New(group string) *AppService {
	return &AppService{TypeMeta: metav1.TypeMeta{APIVersion: group + "/" + version, Kind: kind}}
}
