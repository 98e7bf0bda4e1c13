"""A new VPC. Subnets are named, and numbered, for their zones."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pulumi
import pulumi_aws as aws

from ...config.aws.zones import subnet_cidr
from .scope import Scope

ANYWHERE = "0.0.0.0/0"


@dataclass
class Subnets:
    ids: dict[str, pulumi.Output[str]] = field(default_factory=dict)
    tables: list[aws.ec2.RouteTable] = field(default_factory=list)
    # What gives them a way out. It must be there before any machine starts, and until the last has gone.
    routing: list[pulumi.Resource] = field(default_factory=list)


class Vpc:
    """A VPC that makes its own subnets. The names of the `assumed` zones are planned as unknown.

    `checked` is the same range, where it has a check to pass before the VPC may change.
    """

    def __init__(
        self, scope: Scope, cidr: str, assumed: Collection[str], checked: pulumi.Input[str] | None = None
    ) -> None:
        self._scope, self._cidr, self._assumed = scope, cidr, assumed
        self.id = aws.ec2.Vpc(
            scope.name,
            cidr_block=cidr if checked is None else checked,
            enable_dns_hostnames=True,
            enable_dns_support=True,
            tags=scope.tags("vpc"),
            opts=scope.opts(),
        ).id

    def public(self, zones: Collection[str], *, give_addresses: bool) -> Subnets:
        scope, subnets = self._scope, Subnets()
        gateway = aws.ec2.InternetGateway(
            scope.name, vpc_id=self.id, tags=scope.tags("internet"), opts=scope.opts()
        )
        table = self._table("public", subnets, gateway_id=gateway.id)
        for zone in sorted(zones):
            self._subnet(zone, table, subnets, public=True, give_addresses=give_addresses)
        return subnets

    def private(self, zones: Collection[str], public: Subnets, nat_zones: Collection[str]) -> Subnets:
        """A zone with no gateway of its own uses the first. With no gateway at all there is no way out."""
        subnets = Subnets()
        gateways = {zone: self._nat(zone, public) for zone in sorted(nat_zones)}
        for zone in sorted(zones):
            way_out = {"nat_gateway_id": gateways.get(zone, gateways[min(gateways)]).id} if gateways else {}
            self._subnet(zone, self._table(f"private-{zone}", subnets, **way_out), subnets, public=False)
        return subnets

    def s3_endpoint(self, tables: list[aws.ec2.RouteTable]) -> aws.ec2.VpcEndpoint:
        """A free gateway to S3, which keeps data sets and ECR's layers off the NAT gateway's bill."""
        scope = self._scope
        return aws.ec2.VpcEndpoint(
            f"{scope.name}-s3",
            vpc_id=self.id,
            service_name=f"com.amazonaws.{scope.account.region}.s3",
            vpc_endpoint_type="Gateway",
            route_table_ids=[table.id for table in tables],
            tags=scope.tags("s3"),
            opts=scope.opts(),
        )

    def _table(self, part: str, subnets: Subnets, **way_out: pulumi.Output[str]) -> aws.ec2.RouteTable:
        scope, name = self._scope, f"{self._scope.name}-{part}"
        table = aws.ec2.RouteTable(name, vpc_id=self.id, tags=scope.tags(part), opts=scope.opts())
        subnets.tables.append(table)
        if way_out:
            route = aws.ec2.Route(
                name, route_table_id=table.id, destination_cidr_block=ANYWHERE, **way_out, opts=scope.opts()
            )
            subnets.routing.append(route)
        return table

    def _subnet(
        self,
        zone: str,
        table: aws.ec2.RouteTable,
        subnets: Subnets,
        *,
        public: bool,
        give_addresses: bool = False,
    ) -> None:
        scope, part = self._scope, f"{'public' if public else 'private'}-{zone}"
        subnet = aws.ec2.Subnet(
            f"{scope.name}-{part}",
            vpc_id=self.id,
            availability_zone=pulumi.output.UNKNOWN if zone in self._assumed else zone,
            cidr_block=subnet_cidr(self._cidr, zone, public=public),
            map_public_ip_on_launch=give_addresses,
            tags=scope.tags(part) | {f"kubernetes.io/role/{'elb' if public else 'internal-elb'}": "1"},
            opts=scope.opts(),
        )
        subnets.ids[zone] = subnet.id
        subnets.routing.append(
            aws.ec2.RouteTableAssociation(
                f"{scope.name}-{part}", subnet_id=subnet.id, route_table_id=table.id, opts=scope.opts()
            )
        )

    def _nat(self, zone: str, public: Subnets) -> aws.ec2.NatGateway:
        scope, part = self._scope, f"nat-{zone}"
        address = aws.ec2.Eip(f"{scope.name}-{part}", domain="vpc", tags=scope.tags(part), opts=scope.opts())
        return aws.ec2.NatGateway(
            f"{scope.name}-{part}",
            allocation_id=address.allocation_id,
            subnet_id=public.ids[zone],
            tags=scope.tags(part),
            opts=scope.opts(*public.routing),
        )
