"""The hazards of monitoring. Its releases hold data as soon as their values ask for a volume."""

from ...changes.diff import NAMESPACE, RELEASE
from ...changes.hazards import Hazards

# kube-prometheus-stack makes and names volumes from these top-level values, and from no other.
_WITH_VOLUMES = (
    "grafana|prometheus|alertmanager|thanosRuler|extraManifests|crds|global"
    "|(name|fullname|namespace)Override|cleanPrometheusOperatorObjectNames"
)
_HARMLESS_IN_THOSE = (
    r"alertmanager\.(config|stringConfig|tplConfig|templateFiles)\b",
    r"grafana\.(grafana\.ini|plugins|sidecar|dashboard|defaultDashboards|\w*[dD]ata[sS]ources|alerting|smtp)",
    r"grafana\.(admin|ldap|notifiers|persistence\.size)",
    r"prometheus\.additional\w+Monitors",
    r"(prometheus|alertmanager)\.\w+Spec\.(retention|\w+Interval|scrapeTimeout|external|remote|enableFeatures)",
    r"(prometheus|alertmanager)\.\w+Spec\.(additional\w+Configs|\w+Selector|secrets|configMaps|routePrefix)",
    r"prometheus\.prometheusSpec\.storageSpec\.volumeClaimTemplate\.spec\.resources\.",
)

HAZARDS = Hazards(
    stateless=(NAMESPACE, RELEASE),
    harmless_values="|".join([rf"(?!({_WITH_VOLUMES})(\.|$)).", *_HARMLESS_IN_THOSE]),
    holds="metrics",
)
