package main

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
)

// spellingAnnotation keeps a v1 schedule that its five fields would not give back, such as @daily.
const spellingAnnotation = "examples.tholepin.dev/v1-schedule"

var shorthands = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// Hub makes v1 the version that the others convert to and from.
func (*CronJobV1) Hub() {}

func (job *CronJobV2) ConvertTo(hub conversion.Hub) error {
	v1 := hub.(*CronJobV1)
	v1.ObjectMeta, v1.Status = job.ObjectMeta, job.Status
	v1.Spec = CronJobSpecV1{job.Spec.Schedule.join(), job.Spec.JobSettings}
	if spelling, kept := v1.Annotations[spellingAnnotation]; kept && split(spelling).join() == v1.Spec.Schedule {
		v1.Spec.Schedule = spelling
	}
	delete(v1.Annotations, spellingAnnotation)
	return nil
}

func (job *CronJobV2) ConvertFrom(hub conversion.Hub) error {
	v1 := hub.(*CronJobV1)
	job.ObjectMeta, job.Status = v1.ObjectMeta, v1.Status
	job.Spec = CronJobSpecV2{split(v1.Spec.Schedule), v1.Spec.JobSettings}
	if job.Spec.Schedule.join() != v1.Spec.Schedule {
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, spellingAnnotation, v1.Spec.Schedule)
	}
	return nil
}

// split puts a schedule that does not have five fields whole into the minute, as the plugin does.
func split(text string) (schedule Schedule) {
	words, fields := strings.Fields(cmp.Or(shorthands[strings.TrimSpace(text)], text)), schedule.fields()
	if len(words) != len(fields) {
		return Schedule{Minute: &text}
	}
	for i, field := range fields {
		*field = &words[i]
	}
	return schedule
}

func (s Schedule) join() string {
	var words [5]string
	for i, field := range s.fields() {
		words[i] = ptr.Deref(*field, "*")
	}
	return strings.Join(words[:], " ")
}
