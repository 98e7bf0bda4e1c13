"""`gpuyard:tenants`."""

from ..base import ChartSettings, Name

Tenants = dict[Name, ChartSettings]
