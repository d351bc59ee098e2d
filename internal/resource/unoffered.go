package resource

import (
	"fmt"
	"strings"
)

// unoffered lists the kinds of Kvindo Cloud's API that Airlift lacks, so that they are not taken for typing mistakes.
const unoffered = `
	BillingAccount Certificate Clickhouse ClickhouseDatabase ClickhouseParametersSet ClickhouseUser Gitlab GitlabRunner
	HostingProvider Image ImageSchedule Kafka KafkaParametersSet KafkaTopic KafkaUser
	Kubernetes KubernetesNodeGroup KubernetesUser KubernetesUserRole
	Loadbalancer LoadbalancerHttpListener LoadbalancerHttpListenerRule LoadbalancerHttpsListener
	LoadbalancerHttpsListenerRule LoadbalancerTargetGroup LoadbalancerTargetGroupServiceDiscoveryTarget
	LoadbalancerTargetGroupStaticTarget LoadbalancerTcpListener LoadbalancerTcpListenerRule LoadbalancerTlsListener
	LoadbalancerTlsListenerRule LoadbalancerUdpListener LoadbalancerUdpListenerRule
	Ollama OnOffSchedule Opensearch OpensearchParametersSet OpensearchUser
	Postgresql PostgresqlDatabase PostgresqlParametersSet PostgresqlStandalone PostgresqlUser
	Quota QuotaChangeRequest RouteTable RouteTableAttachment RouteTableRoute S3Bucket S3User S3UserAccessPolicy
	SecurityGroup SshKey SupportPlan SupportTicket SupportTicketComment SupportTicketCommentAttachment
	Valkey ValkeyParametersSet ValkeyUser VictoriaMetrics Vm VmCommandSchedule VmOnOffMaintenanceAction
	Volume VolumeAttachment VpcPeering VpcPeeringExternalPeer VpcPeeringPeer`

// NotOffered returns an error if the text is the name, segment or array of a kind that only Kvindo Cloud has.
func (kinds Kinds) NotOffered(text string) error {
	wanted := strings.ReplaceAll(text, "-", "")
	for name := range strings.FieldsSeq(unoffered) {
		for _, form := range []string{name, name + "s", name + "es", strings.TrimSuffix(name, "y") + "ies"} {
			if strings.EqualFold(wanted, form) && kinds.Rank(name) < 0 {
				return fmt.Errorf("the kind %s is not offered by Airlift; the kinds are %s", name, kinds.names())
			}
		}
	}
	return nil
}
