package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/netip"

	"github.com/robfig/cron/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// longestName leaves room for the time in a Job's name.
const longestName = 52

// newWebhookServer speaks only HTTP/1.1, as in a project that kubebuilder has scaffolded.
func newWebhookServer(address, certDir string) (webhook.Server, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	return webhook.NewServer(webhook.Options{
		Host:    parsed.Addr().String(),
		Port:    int(parsed.Port()),
		CertDir: certDir,
		TLSOpts: []func(*tls.Config){func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }},
	}), nil
}

// cronJobWebhook defaults and validates, as the webhooks of plugins/cron-job do.
type cronJobWebhook struct{}

// register also serves /convert, since the scheme has both versions and one is the hub.
func (w cronJobWebhook) register(mgr ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(mgr, &CronJobV1{}).WithDefaulter(w).WithValidator(w).Complete()
}

func (cronJobWebhook) Default(_ context.Context, job *CronJobV1) error {
	job.Spec.ConcurrencyPolicy = cmp.Or(job.Spec.ConcurrencyPolicy, "Allow")
	return nil
}

func (cronJobWebhook) ValidateCreate(_ context.Context, job *CronJobV1) (admission.Warnings, error) {
	problems := checkSchedule(job)
	if len(job.Name) > longestName {
		problems = append(problems, field.TooLong(field.NewPath("metadata", "name"), job.Name, longestName))
	}
	return nil, invalid(job, problems)
}

func (cronJobWebhook) ValidateUpdate(_ context.Context, old, job *CronJobV1) (admission.Warnings, error) {
	problems := checkSchedule(job)
	if len(problems) > 0 && old.Spec.Schedule == job.Spec.Schedule {
		return admission.Warnings{problems[0].Error()}, nil
	}
	return nil, invalid(job, problems)
}

// ValidateDelete is required by the interface, but the webhook is not registered for deletes.
func (cronJobWebhook) ValidateDelete(context.Context, *CronJobV1) (admission.Warnings, error) {
	return nil, nil
}

func checkSchedule(job *CronJobV1) field.ErrorList {
	if _, err := cron.ParseStandard(job.Spec.Schedule); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "schedule"), job.Spec.Schedule, err.Error())}
	}
	return nil
}

func invalid(job *CronJobV1, problems field.ErrorList) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(cronJobKind, job.Name, problems)
}
