"""moto's imitation of EC2, on loopback, with invented keys."""

import os
from contextlib import contextmanager
from unittest import mock

from matchmaker.scheduler.grid.ec2_client import Ec2Client

KEY_ID, SECRET = "AKIAINVENTED00000000", "invented/secret/0000000000000000000000"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}


def write_keys(home):
    (home / "id").write_text(f"{KEY_ID}\n")
    (home / "secret").write_text(f"{SECRET}\n")
    return str(home / "id"), str(home / "secret")


class ImitatedEc2:
    """Its state is this process's, so it outlasts the server."""

    IMPOSSIBLE = "ec2_ami_id = ami-00000000", "InvalidAMIID.NotFound"
    config = "EC2_LISTING_DELAY = 2\n"
    environment = NO_METADATA

    def __init__(self, home):
        self._port = 0
        self.come_back()
        self.url = f"http://127.0.0.1:{self._port}/"
        self.call = Ec2Client(self.url, *write_keys(home), timeout=60).call
        self.lose_jobs()
        self.image = self.call("describe_images")["Images"][0]["ImageId"]

    def job(self):
        return f"""universe = grid
            grid_resource = ec2 {self.url}
            executable = worker
            ec2_access_key_id = id
            ec2_secret_access_key = secret
            ec2_ami_id = {self.image}
            ec2_instance_type = t3.micro
        """

    def instances(self):
        reservations = self.call("describe_instances")["Reservations"]
        return {each["InstanceId"]: each for reservation in reservations for each in reservation["Instances"]}

    def alive(self):
        return {name for name, each in self.instances().items() if each["State"]["Name"] != "terminated"}

    def starts(self):
        return len(self.instances())

    def finish(self, remote_id):
        self.call("stop_instances", InstanceIds=[remote_id])

    def keep_queued(self):
        """Its instances start at once."""

    def lose_jobs(self):
        from moto.ec2.models import ec2_backends

        for regions in ec2_backends.values():
            regions["us-east-1"].reservations.clear()

    def go_down(self):
        self._server.stop()

    def come_back(self):
        from moto.server import ThreadedMotoServer

        self._server = ThreadedMotoServer("127.0.0.1", self._port, verbose=False)
        self._server.start()
        _, self._port = self._server.get_host_and_port()


@contextmanager
def imitated_ec2(home):
    # moto reads its setting as it is imported.
    with mock.patch.dict(os.environ, NO_METADATA | {"MOTO_ENABLE_AMI_VALIDATION": "true"}):
        cloud = ImitatedEc2(home)
        try:
            yield cloud
        finally:
            cloud.go_down()
