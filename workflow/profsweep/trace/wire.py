"""Protocol buffers of which we read a few fields, without their makers' generated code."""

from functools import cached_property
from typing import Any


class Messages:
    """Has a class for each kind, given as fields such as `2:bytes:name 3:Line*:lines`, where a star repeats one."""

    def __init__(self, **kinds: str) -> None:
        self._kinds = kinds

    def __getattr__(self, kind: str) -> Any:
        return self._classes[kind]

    @cached_property
    def _classes(self) -> dict[str, Any]:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # slow, and seldom needed

        file, field_of = descriptor_pb2.FileDescriptorProto(name="fields.proto"), descriptor_pb2.FieldDescriptorProto
        for kind, fields in self._kinds.items():
            message = file.message_type.add(name=kind)
            for number, of, name in (field.split(":") for field in fields.split()):
                label = field_of.LABEL_REPEATED if of.endswith("*") else field_of.LABEL_OPTIONAL
                field = message.field.add(name=name, number=int(number), label=label)
                if (of := of.rstrip("*")) in self._kinds:
                    field.type, field.type_name = field_of.TYPE_MESSAGE, of
                else:
                    field.type = getattr(field_of, f"TYPE_{of.upper()}")
        return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
