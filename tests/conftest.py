import os

import pytest

# Set before anything is imported or started, so that nothing calls out.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CHECKPOINT_DISABLE": "1",
    "GPUYARD_OFFLINE": "true",
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
}

pytest.register_assert_rewrite("support")
pytest_plugins = ["pytester", "support.fixtures", "support.tiers"]
