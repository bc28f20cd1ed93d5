package tholepin

// Counter is a metric that only grows. Its Name ends in _total.
type Counter struct {
	Name, Help string
	// Labels are the names of its labels. The host adds the label plugin.
	Labels []string
}

// Gauge is a metric whose value is the sum of what each reconciled object sets.
type Gauge struct {
	Name, Help string
	// Labels are the names of its labels. The host adds the label plugin.
	Labels []string
}

// Histogram is a metric that counts observations in buckets.
type Histogram struct {
	Name, Help string
	// Labels are the names of its labels. The host adds the label plugin.
	Labels []string
	// Buckets are the upper bounds, in rising order. The default is that of Prometheus.
	Buckets []float64
}

// AnyMetric is a [Counter], a [Gauge] or a [Histogram].
type AnyMetric interface{ metric() metricEntry }

// Metrics lists a plugin's metrics.
type Metrics []AnyMetric

type metricEntry struct {
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	Help    string    `json:"help"`
	Labels  []string  `json:"labels,omitempty"`
	Buckets []float64 `json:"buckets,omitempty"`
}

func (c Counter) metric() metricEntry { return metricEntry{c.Name, "counter", c.Help, c.Labels, nil} }
func (g Gauge) metric() metricEntry   { return metricEntry{g.Name, "gauge", g.Help, g.Labels, nil} }

func (h Histogram) metric() metricEntry {
	return metricEntry{h.Name, "histogram", h.Help, h.Labels, h.Buckets}
}

// Count adds to a counter once the plan is applied. The labels are all those that it declares, and
// may be nil if it has none. A reconcile can run more than once for one change, so count only next
// to a write that is needed.
func (p *Plan) Count(counter Counter, labels map[string]string, value float64) {
	p.host.Count(counter.Name, labelsText(labels), value)
}

// SetGauge sets this object's value of a gauge once the plan is applied. It lasts until the object's
// next applied plan, or until the object is gone.
func (p *Plan) SetGauge(gauge Gauge, labels map[string]string, value float64) {
	p.host.SetGauge(gauge.Name, labelsText(labels), value)
}

// Observe adds an observation to a histogram once the plan is applied.
func (p *Plan) Observe(histogram Histogram, labels map[string]string, value float64) {
	p.host.Observe(histogram.Name, labelsText(labels), value)
}

func labelsText(labels map[string]string) string {
	if len(labels) == 0 {
		return "{}"
	}
	return write(labels)
}
