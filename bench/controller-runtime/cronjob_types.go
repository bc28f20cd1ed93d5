package main

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var cronJobKind = schema.GroupKind{Group: "examples.tholepin.dev", Kind: "CronJob"}

// CronJobV1 and CronJobV2 follow plugins/cron-job/crd.yaml.
type CronJobV1 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              CronJobSpecV1 `json:"spec"`
	Status            CronJobStatus `json:"status,omitzero"`
}

type CronJobV2 struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              CronJobSpecV2 `json:"spec"`
	Status            CronJobStatus `json:"status,omitzero"`
}

type CronJobSpecV1 struct {
	Schedule    string `json:"schedule"`
	JobSettings `json:",inline"`
}

type CronJobSpecV2 struct {
	Schedule    Schedule `json:"schedule"`
	JobSettings `json:",inline"`
}

// Schedule has * for each field that is nil.
type Schedule struct {
	Minute     *string `json:"minute,omitempty"`
	Hour       *string `json:"hour,omitempty"`
	DayOfMonth *string `json:"dayOfMonth,omitempty"`
	Month      *string `json:"month,omitempty"`
	DayOfWeek  *string `json:"dayOfWeek,omitempty"`
}

// JobSettings are the fields of the spec that both versions have.
type JobSettings struct {
	ConcurrencyPolicy          string `json:"concurrencyPolicy,omitempty"`
	StartingDeadlineSeconds    *int64 `json:"startingDeadlineSeconds,omitempty"`
	Suspend                    *bool  `json:"suspend,omitempty"`
	SuccessfulJobsHistoryLimit *int32 `json:"successfulJobsHistoryLimit,omitempty"`
	FailedJobsHistoryLimit     *int32 `json:"failedJobsHistoryLimit,omitempty"`
	// The CRD has no schema for the template, and the plugin's webhooks leave it unparsed too.
	JobTemplate runtime.RawExtension `json:"jobTemplate"`
}

type CronJobStatus struct {
	Active             []corev1.ObjectReference `json:"active,omitempty"`
	LastScheduleTime   *metav1.Time             `json:"lastScheduleTime,omitempty"`
	LastSuccessfulTime *metav1.Time             `json:"lastSuccessfulTime,omitempty"`
	ObservedGeneration int64                    `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition       `json:"conditions,omitempty"`
}

func (job *CronJobV1) DeepCopyObject() runtime.Object {
	spec := CronJobSpecV1{job.Spec.Schedule, job.Spec.JobSettings.clone()}
	return &CronJobV1{job.TypeMeta, *job.ObjectMeta.DeepCopy(), spec, job.Status.clone()}
}

func (job *CronJobV2) DeepCopyObject() runtime.Object {
	spec := CronJobSpecV2{job.Spec.Schedule, job.Spec.JobSettings.clone()}
	for _, field := range spec.Schedule.fields() {
		*field = clonePointer(*field)
	}
	return &CronJobV2{job.TypeMeta, *job.ObjectMeta.DeepCopy(), spec, job.Status.clone()}
}

// fields gives them in the order of a cron string.
func (s *Schedule) fields() [5]**string {
	return [...]**string{&s.Minute, &s.Hour, &s.DayOfMonth, &s.Month, &s.DayOfWeek}
}

func (s JobSettings) clone() JobSettings {
	s.StartingDeadlineSeconds, s.Suspend = clonePointer(s.StartingDeadlineSeconds), clonePointer(s.Suspend)
	s.SuccessfulJobsHistoryLimit = clonePointer(s.SuccessfulJobsHistoryLimit)
	s.FailedJobsHistoryLimit = clonePointer(s.FailedJobsHistoryLimit)
	s.JobTemplate = *s.JobTemplate.DeepCopy()
	return s
}

func (s CronJobStatus) clone() CronJobStatus {
	s.Active, s.Conditions = slices.Clone(s.Active), slices.Clone(s.Conditions)
	s.LastScheduleTime, s.LastSuccessfulTime = s.LastScheduleTime.DeepCopy(), s.LastSuccessfulTime.DeepCopy()
	return s
}

func clonePointer[T any](pointer *T) *T {
	if pointer == nil {
		return nil
	}
	return new(*pointer)
}

func addCronJob(scheme *runtime.Scheme) {
	scheme.AddKnownTypeWithName(cronJobKind.WithVersion("v1"), &CronJobV1{})
	scheme.AddKnownTypeWithName(cronJobKind.WithVersion("v2"), &CronJobV2{})
}
