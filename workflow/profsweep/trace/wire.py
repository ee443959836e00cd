"""Protocol buffers of which we read a few fields, without their makers' generated code."""

from types import SimpleNamespace

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def messages(**kinds: str) -> SimpleNamespace:
    """A class for each kind, from fields such as `2:bytes:name 3:Line*:lines`, where a star repeats one."""
    file = descriptor_pb2.FileDescriptorProto(name="fields.proto")
    for kind, fields in kinds.items():
        message = file.message_type.add(name=kind)
        for number, of, name in (field.split(":") for field in fields.split()):
            label = _Field.LABEL_REPEATED if of.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if (of := of.rstrip("*")) in kinds:
                field.type, field.type_name = _Field.TYPE_MESSAGE, of
            else:
                field.type = getattr(_Field, f"TYPE_{of.upper()}")
    return SimpleNamespace(**message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))
